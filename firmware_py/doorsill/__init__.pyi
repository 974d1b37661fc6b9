# What __init__.py imports on first use.
from doorsill.counting.people_counter import PeopleCounter as PeopleCounter
from doorsill.errors import DoorsillError as DoorsillError
from doorsill.occupancy.occupancy import Occupancy as Occupancy
from doorsill.shapes import Line as Line
from doorsill.shapes import Zone as Zone
from doorsill.vision.camera import Camera as Camera
from doorsill.vision.camera import Pose as Pose
from doorsill.vision.detector import Detector as Detector

__version__: str
