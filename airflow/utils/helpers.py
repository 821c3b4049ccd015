from windvane.sdk.definitions.chains import chain, cross_downstream
from windvane.sdk.definitions.unset import is_arg_set
from windvane.sdk.helpers import (
    as_flattened_list,
    as_tuple,
    at_most_one,
    chunks,
    convert_camel_to_snake,
    exactly_one,
    is_container,
    merge_dicts,
    partition,
    prune_dict,
    reduce_in_chunks,
    validate_key,
)

__all__ = [
    "as_flattened_list",
    "as_tuple",
    "at_most_one",
    "chain",
    "chunks",
    "convert_camel_to_snake",
    "cross_downstream",
    "exactly_one",
    "is_arg_set",
    "is_container",
    "merge_dicts",
    "partition",
    "prune_dict",
    "reduce_in_chunks",
    "validate_key",
]
