//! Training scripts to read and copy. They are in `examples/`, and use only the public items of the other crates.
//!
//! ```text
//! cargo run --release --example atari_dqn
//! cargo run --release --example atari_ppo
//! cargo run --release --example atari_pretrained_conv -- FILE
//! cargo run --release --example atari_r2d1
//! cargo run --release --example atari_rainbow
//! cargo run --release --example cartpole_dqn
//! cargo run --release --example cartpole_ope
//! cargo run --release --example doorkey_ceer
//! ```
#![forbid(unsafe_code)]
