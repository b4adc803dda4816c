"""The Python side of the crate rlburn-gym. It needs nothing but Gymnasium, and what that depends on."""
