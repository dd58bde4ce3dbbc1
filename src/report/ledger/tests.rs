//! Tests of the ledger on logs made in memory.
