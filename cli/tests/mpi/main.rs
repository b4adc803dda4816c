//! Ranks
