"""scipy's assignment solver without the rest of scipy.optimize, which costs 40 MB and a third of a second."""

from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec

_scipy = find_spec("scipy")
_folders = [f"{folder}/optimize" for folder in _scipy.submodule_search_locations or ()] if _scipy else []
_solver = PathFinder.find_spec("scipy.optimize._lsap", _folders)
if _solver and _solver.loader:
    _module = module_from_spec(_solver)
    _solver.loader.exec_module(_module)
else:  # the module is private, so a later scipy may move it
    _module = import_module("scipy.optimize")

linear_sum_assignment = _module.linear_sum_assignment
