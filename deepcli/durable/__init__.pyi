from .model import DurableChatModel as DurableChatModel
from .records import MemoryConflict as MemoryConflict
from .run import run_agent as run_agent, run_agent_sync as run_agent_sync, tool as tool
