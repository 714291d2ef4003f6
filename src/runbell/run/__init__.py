"""The supervisor: a RunSpec in, events and a result out. It knows no store."""
