from windvane.sdk.mapping.inputs import DictOfListsExpandInput, ExpandInput, ListOfDictsExpandInput

__all__ = ["DictOfListsExpandInput", "ExpandInput", "ListOfDictsExpandInput"]
