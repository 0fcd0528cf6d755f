"""Functions, schedules, and the operators of expressions."""

from .._build import build
from .._front import functions as _functions
from .._front.expr import PrimExpr, Var
from .._front.functions import *  # noqa: F403
from ..error import ScheduleError
from ..ir._function import PrimFunc
from ..te import comm_reducer, sum
from ..te import max as max
from ..te import min as min
from . import schedule
from ._index_map import IndexMap
from ._intrinsic import TensorIntrin
from .schedule import BlockRV, ExprRV, Instruction, LoopRV, SBlockRV, Schedule, Trace

__all__ = [
    "BlockRV",
    "ExprRV",
    "IndexMap",
    "Instruction",
    "LoopRV",
    "PrimExpr",
    "PrimFunc",
    "SBlockRV",
    "Schedule",
    "ScheduleError",
    "TensorIntrin",
    "Trace",
    "Var",
    "build",
    "comm_reducer",
    "schedule",
    "sum",
]
__all__ += _functions.__all__
