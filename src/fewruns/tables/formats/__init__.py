"""The text files of known codes, each found by its signature."""

from fewruns.tables.formats.fluent import Fluent
from fewruns.tables.formats.gene import Gene
from fewruns.tables.formats.lammps import Lammps
from fewruns.tables.formats.openfoam import OpenFoam
from fewruns.tables.formats.plumed import Plumed
from fewruns.tables.formats.reader import Reader
from fewruns.tables.formats.xvg import Xvg

FORMATS: tuple[type[Reader], ...] = (Lammps, Plumed, Xvg, OpenFoam, Fluent, Gene)
