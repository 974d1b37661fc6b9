/* Replays frames through the paper's detector, for QEMU to count the instructions.
 * Standard input has a Setup, the background, and then as many frames as the argument says. */
#include <stdio.h>
#include <unistd.h>

#include "paper.c"

enum { MOST_HEADS = 64 };

int main(int argc, char **argv) {
    Setup setup;
    if (argc != 2 || fread(&setup, sizeof setup, 1, stdin) != 1) return 1;
    size_t pixels = (size_t)setup.w * setup.h, pictures = 1 + atoi(argv[1]);
    uint16_t *background = malloc(2 * pixels * pictures), *scratch = malloc(2 * pixels);
    if (fread(background, 2 * pixels, pictures, stdin) != pictures) return 1;
    getppid(); /* the mark for count_instructions.c */
    float found[5 * MOST_HEADS];
    int heads = 0;
    for (size_t n = 1; n < pictures; n++)
        heads += detect(&setup, background + n * pixels, background, scratch, found, MOST_HEADS);
    getppid();
    return !heads;
}
