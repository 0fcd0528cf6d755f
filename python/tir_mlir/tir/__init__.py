"""Functions, schedules, and the operators of expressions."""

from .._build import build as build
from .._front.expr import PrimExpr as PrimExpr
from .._front.expr import Var as Var
from .._front.functions import *  # noqa: F403
from ..error import ScheduleError as ScheduleError
from ..ir.function import PrimFunc as PrimFunc
from ..te import comm_reducer as comm_reducer
from ..te import max as max
from ..te import min as min
from ..te import sum as sum
from ._index_map import IndexMap as IndexMap
from ._intrinsic import TensorIntrin as TensorIntrin
from .schedule import BlockRV as BlockRV
from .schedule import ExprRV as ExprRV
from .schedule import LoopRV as LoopRV
from .schedule import SBlockRV as SBlockRV
from .schedule import Schedule as Schedule
from .trace import Trace as Trace
