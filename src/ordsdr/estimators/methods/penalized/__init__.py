"""SIR with a penalty: sparse in the columns, or smooth in kernel features."""
