"""Takes the settings in doorsill.txt, on the card's first partition, at every start of the image."""
