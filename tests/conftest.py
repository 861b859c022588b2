import functools
import gc

from raes_contracts import evidence_output_validation as contracts

gc.set_threshold(50_000)  # as the command does: raes makes millions of objects

# raes reads and checks its own two schemas anew for each document, which is a quarter of a test through ACES.
# The documents are still checked, and the docs' examples run in processes without this cache.
contracts.resolve_evidence_output_contract = functools.cache(contracts.resolve_evidence_output_contract)
