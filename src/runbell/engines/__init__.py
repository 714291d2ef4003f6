"""One engine per agent, behind one protocol."""
