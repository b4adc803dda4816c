//! A user's torso behind one type, so that no network, agent or loss needs a parameter for it.
//!
//! burn's visitors and mappers are generic over a tensor's rank, which a trait object cannot be. So a parameter crosses
//! as `dyn Any`, and is given its type back on the other side.

use std::any::Any;
use std::fmt::Debug;
use std::sync::Arc;

use rlburn_core::settings::Table;

use super::Torso;
use crate::burn::module::{
    Content, Flag, Module, ModuleDisplay, ModuleDisplayDefault, ModuleMapper, ModuleVisitor, Param,
};
use crate::{Device, Observation, Tensor};

/// Evaluates `$body` with the constant `$rank` set to `$value`.
macro_rules! with_rank {
    ($value:expr, $rank:ident => $body:expr) => {
        with_rank!($value, $rank => $body; 1 2 3 4 5 6)
    };
    ($value:expr, $rank:ident => $body:expr; $($each:literal)*) => {
        match $value {
            $($each => {
                const $rank: usize = $each;
                $body
            })*
            other => panic!("a torso's parameters may have 1 to 6 axes, but one has {other}"),
        }
    };
}

#[derive(Debug)]
pub(crate) struct AnyTorso {
    torso: Box<dyn DynTorso>,
    /// What a file of weights says of it, among the model's settings.
    pub(crate) settings: Arc<Table>,
}

impl AnyTorso {
    pub(crate) fn new(torso: impl Torso, settings: Table) -> Self {
        Self { torso: Box::new(torso), settings: settings.into() }
    }

    pub(crate) fn forward(&self, observation: &Observation) -> Tensor<2> {
        self.torso.features(observation)
    }

    fn change(self, change: Change<'_>) -> Self {
        Self { torso: self.torso.change(change), ..self }
    }
}

/// One of [`Module`]'s methods that give a module of the same type.
enum Change<'a> {
    Fork(&'a Device),
    ToDevice(&'a Device),
    Train,
    Valid,
    Materialize,
    Map(&'a mut dyn DynMapper),
}

trait DynTorso: Debug + Send + Sync {
    fn features(&self, observation: &Observation) -> Tensor<2>;
    fn copy(&self) -> Box<dyn DynTorso>;
    fn add_devices(&self, devices: Vec<Device>) -> Vec<Device>;
    fn accept(&self, visitor: &mut dyn DynVisitor);
    fn change(self: Box<Self>, change: Change<'_>) -> Box<dyn DynTorso>;
}

impl<T: Torso> DynTorso for T {
    fn features(&self, observation: &Observation) -> Tensor<2> {
        self.forward(observation)
    }

    fn copy(&self) -> Box<dyn DynTorso> {
        Box::new(self.clone())
    }

    fn add_devices(&self, devices: Vec<Device>) -> Vec<Device> {
        self.collect_devices(devices)
    }

    fn accept(&self, visitor: &mut dyn DynVisitor) {
        self.visit(&mut Erasing(visitor));
    }

    fn change(self: Box<Self>, change: Change<'_>) -> Box<dyn DynTorso> {
        Box::new(match change {
            Change::Fork(device) => self.fork(device),
            Change::ToDevice(device) => self.to_device(device),
            Change::Train => self.train(),
            Change::Valid => self.valid(),
            Change::Materialize => self.materialize(),
            Change::Map(mapper) => self.map(&mut Erasing(mapper)),
        })
    }
}

/// A visitor or a mapper as burn wants it, which passes each call on to one behind a trait object.
struct Erasing<'a, T: ?Sized>(&'a mut T);

trait DynVisitor {
    fn enter(&mut self, name: &str, container_type: &str);
    fn exit(&mut self, name: &str, container_type: &str);
    fn flag(&mut self, flag: &Param<Flag>);
    fn float(&mut self, rank: usize, parameter: &dyn Any);
}

impl<V: ModuleVisitor> DynVisitor for V {
    fn enter(&mut self, name: &str, container_type: &str) {
        self.enter_module(name, container_type);
    }

    fn exit(&mut self, name: &str, container_type: &str) {
        self.exit_module(name, container_type);
    }

    fn flag(&mut self, flag: &Param<Flag>) {
        self.visit_flag(flag);
    }

    fn float(&mut self, rank: usize, parameter: &dyn Any) {
        with_rank!(rank, D => self.visit_float::<D>(parameter.downcast_ref().expect("it has that rank")));
    }
}

impl ModuleVisitor for Erasing<'_, dyn DynVisitor + '_> {
    fn enter_module(&mut self, name: &str, container_type: &str) {
        self.0.enter(name, container_type);
    }

    fn exit_module(&mut self, name: &str, container_type: &str) {
        self.0.exit(name, container_type);
    }

    fn visit_flag(&mut self, flag: &Param<Flag>) {
        self.0.flag(flag);
    }

    fn visit_float<const D: usize>(&mut self, parameter: &Param<Tensor<D>>) {
        self.0.float(D, parameter);
    }
}

trait DynMapper {
    fn enter(&mut self, name: &str, container_type: &str);
    fn exit(&mut self, name: &str, container_type: &str);
    fn flag(&mut self, flag: Param<Flag>) -> Param<Flag>;
    fn float(&mut self, rank: usize, parameter: Box<dyn Any>) -> Box<dyn Any>;
}

impl<M: ModuleMapper> DynMapper for M {
    fn enter(&mut self, name: &str, container_type: &str) {
        self.enter_module(name, container_type);
    }

    fn exit(&mut self, name: &str, container_type: &str) {
        self.exit_module(name, container_type);
    }

    fn flag(&mut self, flag: Param<Flag>) -> Param<Flag> {
        self.map_flag(flag)
    }

    fn float(&mut self, rank: usize, parameter: Box<dyn Any>) -> Box<dyn Any> {
        with_rank!(rank, D => Box::new(self.map_float::<D>(*parameter.downcast().expect("it has that rank"))))
    }
}

impl ModuleMapper for Erasing<'_, dyn DynMapper + '_> {
    fn enter_module(&mut self, name: &str, container_type: &str) {
        self.0.enter(name, container_type);
    }

    fn exit_module(&mut self, name: &str, container_type: &str) {
        self.0.exit(name, container_type);
    }

    fn map_flag(&mut self, flag: Param<Flag>) -> Param<Flag> {
        self.0.flag(flag)
    }

    fn map_float<const D: usize>(&mut self, parameter: Param<Tensor<D>>) -> Param<Tensor<D>> {
        *self.0.float(D, Box::new(parameter)).downcast().expect("a mapper keeps the rank")
    }
}

impl Clone for AnyTorso {
    fn clone(&self) -> Self {
        Self { torso: self.torso.copy(), settings: self.settings.clone() }
    }
}

impl Module for AnyTorso {
    fn collect_devices(&self, devices: Vec<Device>) -> Vec<Device> {
        self.torso.add_devices(devices)
    }

    fn visit<V: ModuleVisitor>(&self, visitor: &mut V) {
        self.torso.accept(visitor);
    }

    fn map<M: ModuleMapper>(self, mapper: &mut M) -> Self {
        self.change(Change::Map(mapper))
    }

    fn fork(self, device: &Device) -> Self {
        self.change(Change::Fork(device))
    }

    fn to_device(self, device: &Device) -> Self {
        self.change(Change::ToDevice(device))
    }

    fn train(self) -> Self {
        self.change(Change::Train)
    }

    fn valid(&self) -> Self {
        self.clone().change(Change::Valid)
    }

    fn materialize(self) -> Self {
        self.change(Change::Materialize)
    }
}

impl ModuleDisplayDefault for AnyTorso {
    fn content(&self, content: Content) -> Option<Content> {
        content.optional()
    }
}

impl ModuleDisplay for AnyTorso {}
