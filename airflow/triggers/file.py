from windvane.standard.triggers.file import DirectoryFileDeleteTrigger, FileDeleteTrigger, FileTrigger

__all__ = ["DirectoryFileDeleteTrigger", "FileDeleteTrigger", "FileTrigger"]
