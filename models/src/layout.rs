//! How the axes of each parameter differ from those that PyTorch gives it.

use std::any::type_name;
use std::collections::HashSet;

use crate::burn::module::{Content, Module, ModuleDisplay, ModuleDisplayDefault, ModuleMapper, ModuleVisitor, Param};
use crate::{AnyTensor, Device, Tensor};

/// The first field of each layer of ours whose layout is not PyTorch's. burn tells a visitor only the name of a struct,
/// which a user's may share.
#[derive(Clone, Copy, Debug)]
pub(crate) struct OwnLayout;

impl Module for OwnLayout {
    fn visit<V: ModuleVisitor>(&self, visitor: &mut V) {
        visitor.enter_module("", type_name::<Self>());
        visitor.exit_module("", type_name::<Self>());
    }

    fn map<M: ModuleMapper>(self, _: &mut M) -> Self {
        self
    }

    fn collect_devices(&self, devices: Vec<Device>) -> Vec<Device> {
        devices
    }

    fn fork(self, _: &Device) -> Self {
        self
    }

    fn to_device(self, _: &Device) -> Self {
        self
    }

    fn train(self) -> Self {
        self
    }

    fn valid(&self) -> Self {
        Self
    }

    fn materialize(self) -> Self {
        self
    }
}

impl ModuleDisplayDefault for OwnLayout {
    fn content(&self, _: Content) -> Option<Content> {
        None
    }
}

impl ModuleDisplay for OwnLayout {}

/// One parameter of a network.
pub(crate) struct Slot {
    /// The names of the fields that lead to it, joined by dots.
    pub(crate) key: String,
    pub(crate) tensor: AnyTensor,
    pub(crate) device: Device,
    /// Which of our axes each of PyTorch's is.
    pub(crate) axes: Vec<usize>,
    /// The order of its axes in what 0.1.0 stored, which went by the name of any struct.
    pub(crate) axes_by_name: Vec<usize>,
}

impl Slot {
    pub(crate) fn shape(&self, axes: &[usize]) -> Vec<usize> {
        let shape = self.tensor.shape();
        axes.iter().map(|&axis| shape[axis]).collect()
    }

    /// Our index of each value, in the order that these `axes` give.
    pub(crate) fn order(&self, axes: &[usize]) -> Vec<usize> {
        let shape = self.tensor.shape();
        axes.iter().fold(vec![0], |starts, &axis| {
            let (len, stride) = (shape[axis], shape[axis + 1..].iter().product::<usize>());
            starts.iter().flat_map(|start| (0..len).map(move |index| start + index * stride)).collect()
        })
    }
}

/// Every parameter, in the order of the fields.
pub(crate) fn slots(module: &impl Module) -> Vec<Slot> {
    let mut walk = Walk::default();
    module.visit(&mut walk);
    walk.slots
}

#[derive(Default)]
struct Walk {
    /// The name of each field on the way down, and of the type that it is a field of.
    fields: Vec<String>,
    owners: Vec<String>,
    /// The fields that lead to each layer of ours.
    own_layers: HashSet<Vec<String>>,
    slots: Vec<Slot>,
}

impl Walk {
    /// The fields that lead to the struct that is being visited.
    fn layer(&self) -> &[String] {
        self.fields.split_last().map_or(&[], |(_, layer)| layer)
    }
}

impl ModuleVisitor for Walk {
    fn enter_module(&mut self, name: &str, container_type: &str) {
        if container_type == type_name::<OwnLayout>() {
            self.own_layers.insert(self.layer().to_vec());
        }
        self.fields.push(name.into());
        self.owners.push(container_type.into());
    }

    fn exit_module(&mut self, _: &str, _: &str) {
        self.fields.pop();
        self.owners.pop();
    }

    fn visit_float<const D: usize>(&mut self, parameter: &Param<Tensor<D>>) {
        let [owner, field] = [&self.owners, &self.fields].map(|names| names.last().map_or("", String::as_str));
        let is_own = self.own_layers.contains(self.layer());
        let axes_by_name = match (owner, field, D) {
            ("Struct:Linear" | "Struct:Lstm", _, 2) => vec![1, 0],
            // `ConvLayer` was the name of ours in 0.1.0. burn's own `Conv2d` has PyTorch's layout.
            ("Struct:ConvLayer", _, 4) => vec![3, 2, 0, 1],
            ("Struct:Conv2d", _, 4) if is_own => vec![3, 2, 0, 1],
            // A scalar, which burn does not have.
            ("Struct:Normalizer", "count", _) => vec![],
            _ => (0..D).collect(),
        };
        // burn's own `Linear` has the layout of ours, and nothing but its names to be known by.
        let is_known = is_own || (owner, field) == ("Struct:Linear", "weight");
        self.slots.push(Slot {
            key: self.fields.join("."),
            tensor: AnyTensor::new(parameter.val()),
            device: parameter.device(),
            axes: if is_known { axes_by_name.clone() } else { (0..D).collect() },
            axes_by_name,
        });
    }
}
