//! The messages of `onnx.proto`, with only the fields that are written.

use prost::Message;

/// The element types, by NumPy's names, with their numbers in `TensorProto.DataType`.
const DTYPES: [(&str, i32); 12] = [
    ("float32", FLOAT),
    ("uint8", 2),
    ("int8", 3),
    ("uint16", 4),
    ("int16", 5),
    ("int32", 6),
    ("int64", INT64),
    ("bool", BOOL),
    ("float16", 10),
    ("float64", 11),
    ("uint32", 12),
    ("uint64", 13),
];

pub(super) const FLOAT: i32 = 1;
pub(super) const INT64: i32 = 7;
pub(super) const BOOL: i32 = 9;

pub(super) fn element_type(dtype: &str) -> Option<i32> {
    DTYPES.iter().find(|(name, _)| *name == dtype).map(|(_, number)| *number)
}

#[derive(Message)]
pub(super) struct Model {
    #[prost(int64, tag = "1")]
    pub(super) ir_version: i64,
    #[prost(string, tag = "2")]
    pub(super) producer_name: String,
    #[prost(string, tag = "3")]
    pub(super) producer_version: String,
    #[prost(message, tag = "7")]
    pub(super) graph: Option<Graph>,
    #[prost(message, repeated, tag = "8")]
    pub(super) opset_import: Vec<OperatorSet>,
}

#[derive(Message)]
pub(super) struct OperatorSet {
    #[prost(int64, tag = "2")]
    pub(super) version: i64,
}

#[derive(Message)]
pub(super) struct Graph {
    #[prost(message, repeated, tag = "1")]
    pub(super) node: Vec<Node>,
    #[prost(string, tag = "2")]
    pub(super) name: String,
    #[prost(message, repeated, tag = "5")]
    pub(super) initializer: Vec<Tensor>,
    #[prost(message, repeated, tag = "11")]
    pub(super) input: Vec<ValueInfo>,
    #[prost(message, repeated, tag = "12")]
    pub(super) output: Vec<ValueInfo>,
}

#[derive(Message)]
pub(super) struct Node {
    #[prost(string, repeated, tag = "1")]
    pub(super) input: Vec<String>,
    #[prost(string, repeated, tag = "2")]
    pub(super) output: Vec<String>,
    #[prost(string, tag = "4")]
    pub(super) op_type: String,
    #[prost(message, repeated, tag = "5")]
    pub(super) attribute: Vec<Attribute>,
}

#[derive(Clone, Message)]
pub(super) struct Attribute {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(int64, optional, tag = "3")]
    i: Option<i64>,
    #[prost(int64, repeated, tag = "8")]
    ints: Vec<i64>,
    #[prost(int32, tag = "20")]
    kind: i32,
}

impl Attribute {
    pub(super) fn int(name: &str, value: impl Into<i64>) -> Self {
        const INT: i32 = 2;
        Self { name: name.into(), i: Some(value.into()), ints: Vec::new(), kind: INT }
    }

    pub(super) fn ints(name: &str, values: &[usize]) -> Self {
        const INTS: i32 = 7;
        Self { name: name.into(), i: None, ints: signed(values), kind: INTS }
    }
}

pub(super) fn signed(values: &[usize]) -> Vec<i64> {
    values.iter().map(|&value| value as i64).collect()
}

#[derive(Message)]
pub(super) struct Tensor {
    #[prost(int64, repeated, tag = "1")]
    pub(super) dims: Vec<i64>,
    #[prost(int32, tag = "2")]
    pub(super) data_type: i32,
    #[prost(float, repeated, tag = "4")]
    pub(super) float_data: Vec<f32>,
    #[prost(int64, repeated, tag = "7")]
    pub(super) int64_data: Vec<i64>,
    #[prost(string, tag = "8")]
    pub(super) name: String,
}

#[derive(Message)]
pub(super) struct ValueInfo {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(message, tag = "2")]
    kind: Option<Type>,
}

impl ValueInfo {
    /// A batch, of any length, whose items have this `shape`.
    pub(super) fn batch(name: &str, elem_type: i32, shape: &[usize]) -> Self {
        let batch = Dimension { dim_value: None, dim_param: Some("batch".into()) };
        let sides = signed(shape).into_iter().map(|side| Dimension { dim_value: Some(side), dim_param: None });
        let shape = Some(Shape { dim: [batch].into_iter().chain(sides).collect() });
        Self { name: name.into(), kind: Some(Type { tensor_type: Some(TensorType { elem_type, shape }) }) }
    }

    /// Its name, type and shape.
    pub(super) fn describe(&self) -> String {
        let tensor = self.kind.as_ref().and_then(|kind| kind.tensor_type.as_ref());
        let dtype = DTYPES.iter().find(|(_, number)| tensor.is_some_and(|tensor| tensor.elem_type == *number));
        let dimensions = tensor.iter().flat_map(|tensor| &tensor.shape).flat_map(|shape| &shape.dim);
        let sides: String = dimensions.filter_map(|dimension| Some(format!(", {}", dimension.dim_value?))).collect();
        format!("{}: {} [batch{sides}]", self.name, dtype.map_or("", |(name, _)| name))
    }
}

#[derive(Message)]
struct Type {
    #[prost(message, tag = "1")]
    tensor_type: Option<TensorType>,
}

#[derive(Message)]
struct TensorType {
    #[prost(int32, tag = "1")]
    elem_type: i32,
    #[prost(message, tag = "2")]
    shape: Option<Shape>,
}

#[derive(Message)]
struct Shape {
    #[prost(message, repeated, tag = "1")]
    dim: Vec<Dimension>,
}

#[derive(Message)]
struct Dimension {
    #[prost(int64, optional, tag = "1")]
    dim_value: Option<i64>,
    #[prost(string, optional, tag = "2")]
    dim_param: Option<String>,
}
