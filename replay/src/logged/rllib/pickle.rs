//! As much of Python's pickle as NumPy's arrays need, in protocols 2 to 5. A call is described, and never made.
//!
//! The crates for pickles drop the calls, and with them an array's dtype.

use std::collections::HashMap;
use std::io::{self, Read};
use std::rc::Rc;

/// An array's pickle has about 60.
const MOST_OPCODES: usize = 500;

#[derive(Clone)]
pub(super) enum Object {
    None,
    /// A boolean too.
    Int(i64),
    /// A global too, as `module.name`.
    Text(Rc<str>),
    Bytes(Rc<Vec<u8>>),
    Tuple(Rc<[Object]>),
    /// What calling `function` would give, and the state that this would then be handed.
    Call {
        function: Rc<str>,
        arguments: Rc<[Object]>,
        state: Rc<[Object]>,
    },
}

pub(super) enum Failure {
    /// It says that it holds this many bytes.
    TooLarge(u64),
    Damaged(io::Error),
}

impl From<io::Error> for Failure {
    fn from(cause: io::Error) -> Self {
        Self::Damaged(cause)
    }
}

fn unexpected() -> Failure {
    io::Error::other("it holds what the pickle of an array does not").into()
}

/// Reads one object. Each string is refused before it is read, if it would take their sum past `most_bytes`.
pub(super) fn read(source: &mut impl Read, most_bytes: u64) -> Result<Object, Failure> {
    let (mut source, mut memo) = (Source { source, taken: 0, most_bytes }, HashMap::new());
    let (mut stack, mut marks): (Vec<Object>, Vec<usize>) = Default::default();
    for _ in 0..MOST_OPCODES {
        let (opcode, len) = (source.number(1)? as u8, stack.len());
        let top = stack.last().cloned().ok_or_else(unexpected);
        let mut pop = |count: usize| len.checked_sub(count).map(|start| stack.split_off(start)).ok_or_else(unexpected);
        let object = match opcode {
            b'.' => return top,
            // The protocol, the length of a frame, a mark, and what is to be remembered. None of these pushes anything.
            0x80 | 0x95 | b'(' | 0x94 | b'q' => {
                match opcode {
                    0x80 => drop(source.number(1)?),
                    0x95 => drop(source.number(8)?),
                    b'(' => marks.push(len),
                    0x94 => drop(memo.insert(memo.len() as u64, top?)),
                    _ => drop(memo.insert(source.number(1)?, top?)),
                }
                continue;
            }
            b'h' => memo.get(&source.number(1)?).cloned().ok_or_else(unexpected)?,
            b'N' => Object::None,
            0x88 | 0x89 => Object::Int((opcode == 0x88).into()),
            b'K' => Object::Int(source.number(1)? as i64),
            b'M' => Object::Int(source.number(2)? as i64),
            b'J' => Object::Int((source.number(4)? as i32).into()),
            0x8c | b'X' => Object::Text(text(source.string(if opcode == b'X' { 4 } else { 1 })?)?),
            b'C' => Object::Bytes(source.string(1)?.into()),
            b'B' => Object::Bytes(source.string(4)?.into()),
            0x8e | 0x96 => Object::Bytes(source.string(8)?.into()),
            b')' => Object::Tuple([].into()),
            0x85..=0x87 => Object::Tuple(pop(usize::from(opcode - 0x84))?.into()),
            b't' => {
                Object::Tuple(pop(marks.pop().and_then(|mark| len.checked_sub(mark)).ok_or_else(unexpected)?)?.into())
            }
            b'c' => Object::Text(format!("{}.{}", source.line()?, source.line()?).into()),
            0x93 | b'R' | b'b' => combine(opcode, &pop(2)?).ok_or_else(unexpected)?,
            _ => return Err(unexpected()),
        };
        stack.push(object);
    }
    Err(unexpected())
}

/// The opcodes that make one object of two: a global of its module and name, a call, and the setting of its state.
fn combine(opcode: u8, pair: &[Object]) -> Option<Object> {
    use Object::{Bytes, Call, Text, Tuple};
    Some(match (opcode, pair) {
        (0x93, [Text(module), Text(name)]) if module.len() + name.len() < 256 => {
            Text(format!("{module}.{name}").into())
        }
        // Protocol 2 has no bytes, and writes them as the characters of Latin-1.
        (b'R', [Text(function), Tuple(arguments)]) if &**function == "_codecs.encode" => match arguments.first()? {
            Text(text) => Bytes(Rc::new(text.chars().map(|character| character as u8).collect())),
            _ => return None,
        },
        (b'R', [Text(function), Tuple(arguments)]) => {
            Call { function: function.clone(), arguments: arguments.clone(), state: [].into() }
        }
        (b'b', [Call { function, arguments, .. }, Tuple(state)]) => {
            Call { function: function.clone(), arguments: arguments.clone(), state: state.clone() }
        }
        _ => return None,
    })
}

fn text(bytes: Vec<u8>) -> Result<Rc<str>, Failure> {
    String::from_utf8(bytes).map(Rc::from).map_err(|_| unexpected())
}

struct Source<'a, R> {
    source: &'a mut R,
    taken: u64,
    most_bytes: u64,
}

impl<R: Read> Source<'_, R> {
    /// One of this many bytes, little-endian.
    fn number(&mut self, size: usize) -> io::Result<u64> {
        let mut bytes = [0; 8];
        self.source.read_exact(&mut bytes[..size]).map(|()| u64::from_le_bytes(bytes))
    }

    /// Bytes that follow their number, which takes `size`.
    fn string(&mut self, size: usize) -> Result<Vec<u8>, Failure> {
        let len = self.number(size)?;
        self.taken = self.taken.saturating_add(len);
        if self.taken > self.most_bytes {
            return Err(Failure::TooLarge(self.taken));
        }
        let mut bytes = vec![0; len as usize];
        self.source.read_exact(&mut bytes)?;
        Ok(bytes)
    }

    fn line(&mut self) -> Result<Rc<str>, Failure> {
        let mut bytes = Vec::new();
        loop {
            match self.number(1)? as u8 {
                b'\n' => return text(bytes),
                _ if bytes.len() > 100 => return Err(unexpected()),
                byte => bytes.push(byte),
            }
        }
    }
}

/// The pickle of an array of `uint8`, in protocol 3, which every release of Python 3 and NumPy reads.
pub(super) fn of_bytes(shape: &[usize], bytes: &[u8]) -> Vec<u8> {
    let sides: Vec<u8> = shape.iter().flat_map(|&side| [b'J'].into_iter().chain((side as u32).to_le_bytes())).collect();
    [
        // _reconstruct(ndarray, (0,), b"b")
        &b"\x80\x03cnumpy.core.multiarray\n_reconstruct\ncnumpy\nndarray\nK\x00\x85C\x01b\x87R"[..],
        // Its state: 1, the shape, dtype("u1", False, True) with a state of its own, False, and the bytes.
        b"(K\x01(",
        &sides,
        b"tcnumpy\ndtype\nX\x02\0\0\0u1\x89\x88\x87R(K\x03X\x01\0\0\0|NNNJ\xff\xff\xff\xffJ\xff\xff\xff\xffK\x00tb\x89B",
        &(bytes.len() as u32).to_le_bytes(),
        bytes,
        b"tb.",
    ]
    .concat()
}
