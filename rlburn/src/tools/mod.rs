//! The pipelines behind the commands that do not train: `bench`, `check`, `ope` and `predict`.

pub(crate) mod agreement;
pub(crate) mod judgement;
pub(crate) mod prediction;
pub(crate) mod workloads;
