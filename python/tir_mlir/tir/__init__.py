"""Functions, schedules, and the operators of expressions."""

from .._build import build as build
from .._front.expr import PrimExpr as PrimExpr
from .._front.expr import Var as Var
from .._front.functions import *  # noqa: F403
from ..error import ScheduleError as ScheduleError
from ..ir.function import PrimFunc as PrimFunc
from .schedule import BlockRV as BlockRV
from .schedule import LoopRV as LoopRV
from .schedule import SBlockRV as SBlockRV
from .schedule import Schedule as Schedule
from .trace import Trace as Trace
