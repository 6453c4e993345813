from .loaded import Extensions as Extensions
