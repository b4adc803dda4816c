//! Building a graph with expressions that read like those of tensors.

use std::cell::RefCell;
use std::ops::{Add, Div, Mul, Range, Sub};

use prost::Message;

use super::proto::{self, Attribute, FLOAT, INT64, ValueInfo, signed};

/// The first operator set that has `LayerNormalization`, and the version of the format that came with it.
const OPSET: i64 = 17;
const IR_VERSION: i64 = 8;

/// An ONNX model.
pub struct Model {
    /// Its file.
    pub bytes: Vec<u8>,
    /// Each input, as in `observation: float32 [batch, 4]`.
    pub inputs: Vec<String>,
    /// Each output, likewise.
    pub outputs: Vec<String>,
}

#[derive(Default)]
pub(super) struct Graph {
    message: RefCell<proto::Graph>,
    /// The name of each value.
    names: RefCell<Vec<String>>,
}

/// A tensor in a graph. Unless it is a constant, its first axis is the batch.
#[derive(Clone, Copy)]
pub(super) struct Value<'g> {
    pub(super) graph: &'g Graph,
    index: usize,
}

impl Graph {
    /// A new value. Only inputs and outputs are given a `name`.
    pub(super) fn value(&self, name: Option<&str>) -> Value<'_> {
        let mut names = self.names.borrow_mut();
        let index = names.len();
        names.push(name.map_or_else(|| format!("value_{index}"), String::from));
        Value { graph: self, index }
    }

    pub(super) fn input(&self, name: &str, element_type: i32, shape: &[usize]) -> Value<'_> {
        self.message.borrow_mut().input.push(ValueInfo::batch(name, element_type, shape));
        self.value(Some(name))
    }

    /// Makes an output of `value`, cast to this type and with items of this `shape`.
    pub(super) fn output(&self, name: &str, element_type: i32, shape: &[usize], value: Value<'_>) {
        self.message.borrow_mut().output.push(ValueInfo::batch(name, element_type, shape));
        self.add_node("Identity", &[value.reshape(shape).cast(element_type)], &[], self.value(Some(name)));
    }

    pub(super) fn constant(&self, values: &[f32], shape: &[usize]) -> Value<'_> {
        self.initializer(proto::Tensor { data_type: FLOAT, float_data: values.into(), ..Default::default() }, shape)
    }

    /// A constant of one axis.
    pub(super) fn vector(&self, values: impl IntoIterator<Item = f32>) -> Value<'_> {
        let values = Vec::from_iter(values);
        self.constant(&values, &[values.len()])
    }

    pub(super) fn scalar(&self, value: f32) -> Value<'_> {
        self.constant(&[value], &[])
    }

    pub(super) fn integers(&self, values: &[i64]) -> Value<'_> {
        let tensor = proto::Tensor { data_type: INT64, int64_data: values.into(), ..Default::default() };
        self.initializer(tensor, &[values.len()])
    }

    fn initializer(&self, tensor: proto::Tensor, shape: &[usize]) -> Value<'_> {
        let value = self.value(None);
        self.message.borrow_mut().initializer.push(proto::Tensor { name: value.name(), dims: signed(shape), ..tensor });
        value
    }

    pub(super) fn node(&self, operator: &str, inputs: &[Value<'_>], attributes: &[Attribute]) -> Value<'_> {
        let output = self.value(None);
        self.add_node(operator, inputs, attributes, output);
        output
    }

    fn add_node(&self, operator: &str, inputs: &[Value<'_>], attributes: &[Attribute], output: Value<'_>) {
        self.message.borrow_mut().node.push(proto::Node {
            input: inputs.iter().map(|input| input.name()).collect(),
            output: vec![output.name()],
            op_type: operator.into(),
            attribute: attributes.into(),
        });
    }

    /// Joins at least one value along the axis after the batch.
    pub(super) fn cat<'g>(&'g self, values: &[Value<'g>]) -> Value<'g> {
        if let [only] = values { *only } else { self.node("Concat", values, &[Attribute::int("axis", 1)]) }
    }

    pub(super) fn into_model(self, name: &str) -> Model {
        let graph = proto::Graph { name: name.into(), ..self.message.into_inner() };
        let [inputs, outputs] = [&graph.input, &graph.output].map(|all| all.iter().map(ValueInfo::describe).collect());
        let model = proto::Model {
            ir_version: IR_VERSION,
            producer_name: "rlburn".into(),
            producer_version: env!("CARGO_PKG_VERSION").into(),
            graph: Some(graph),
            opset_import: vec![proto::OperatorSet { version: OPSET }],
        };
        Model { bytes: model.encode_to_vec(), inputs, outputs }
    }
}

impl Value<'_> {
    fn name(self) -> String {
        self.graph.names.borrow()[self.index].clone()
    }

    /// An operator that has no other input, such as `Tanh`.
    pub(super) fn apply(self, operator: &str) -> Self {
        self.graph.node(operator, &[self], &[])
    }

    /// An operator that has one other input, such as `Max`.
    pub(super) fn with(self, operator: &str, other: Self) -> Self {
        self.graph.node(operator, &[self, other], &[])
    }

    pub(super) fn cast(self, element_type: i32) -> Self {
        self.graph.node("Cast", &[self], &[Attribute::int("to", element_type)])
    }

    /// Gives each item of the batch this `shape`.
    pub(super) fn reshape(self, shape: &[usize]) -> Self {
        self.with("Reshape", self.graph.integers(&[vec![-1], signed(shape)].concat()))
    }

    /// Puts the axes of each item in this order.
    pub(super) fn permute(self, axes: &[usize]) -> Self {
        let with_batch = Vec::from_iter([0].into_iter().chain(axes.iter().map(|axis| axis + 1)));
        self.graph.node("Transpose", &[self], &[Attribute::ints("perm", &with_batch)])
    }

    /// Some of the axis after the batch.
    pub(super) fn columns(self, range: Range<usize>) -> Self {
        let [start, end, axis] = [range.start, range.end, 1].map(|index| self.graph.integers(&[index as i64]));
        self.graph.node("Slice", &[self, start, end, axis], &[])
    }

    pub(super) fn clamp(self, min: f32, max: f32) -> Self {
        self.graph.node("Clip", &[self, self.graph.scalar(min), self.graph.scalar(max)], &[])
    }

    /// The sum over an `axis`, which stays with a length of 1.
    pub(super) fn sum(self, axis: i64) -> Self {
        self.with("ReduceSum", self.graph.integers(&[axis]))
    }

    /// The index of the first greatest value along the last axis, as a float. That axis stays with a length of 1.
    pub(super) fn argmax(self) -> Self {
        self.graph.node("ArgMax", &[self], &[Attribute::int("axis", -1)]).cast(FLOAT)
    }

    /// From indices `[N, 1]` to `[N, count]`.
    pub(super) fn one_hot(self, count: usize) -> Self {
        self.with("Equal", self.graph.vector((0..count).map(|index| index as f32))).cast(FLOAT)
    }

    /// `yes` where these booleans are true, and elsewhere `no`.
    pub(super) fn select(self, yes: Self, no: Self) -> Self {
        self.graph.node("Where", &[self, yes, no], &[])
    }
}

/// Implements each operator between two values, and between a value and a number.
macro_rules! arithmetic {
    ($($operator:ident $method:ident),*) => {$(
        impl $operator for Value<'_> {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                self.with(stringify!($operator), other)
            }
        }

        impl $operator<f32> for Value<'_> {
            type Output = Self;

            fn $method(self, other: f32) -> Self {
                self.with(stringify!($operator), self.graph.scalar(other))
            }
        }
    )*};
}

arithmetic!(Add add, Sub sub, Mul mul, Div div);
