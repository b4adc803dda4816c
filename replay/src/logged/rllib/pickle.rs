//! As much of Python's pickle as NumPy's arrays need, in protocols 2 to 5. A call is described, and never made.
//!
//! The crates for pickles drop the calls, and with them an array's dtype.

use std::collections::HashMap;
use std::io::{self, Read};
use std::rc::Rc;

/// An array's pickle has about 60. This also bounds how deeply objects nest.
const MAX_OPCODES: usize = 500;

/// The longest name of a module, or of something in one.
const MAX_NAME_BYTES: usize = 128;

/// The opcodes, by the names that `pickletools` gives them.
mod opcode {
    pub(super) const PROTO: u8 = 0x80;
    pub(super) const FRAME: u8 = 0x95;
    pub(super) const STOP: u8 = b'.';
    pub(super) const MARK: u8 = b'(';
    pub(super) const MEMOIZE: u8 = 0x94;
    pub(super) const BINPUT: u8 = b'q';
    pub(super) const BINGET: u8 = b'h';
    pub(super) const NONE: u8 = b'N';
    pub(super) const NEWTRUE: u8 = 0x88;
    pub(super) const NEWFALSE: u8 = 0x89;
    pub(super) const BININT1: u8 = b'K';
    pub(super) const BININT2: u8 = b'M';
    pub(super) const BININT: u8 = b'J';
    pub(super) const LONG1: u8 = 0x8a;
    pub(super) const SHORT_BINUNICODE: u8 = 0x8c;
    pub(super) const BINUNICODE: u8 = b'X';
    pub(super) const SHORT_BINSTRING: u8 = b'U';
    pub(super) const BINSTRING: u8 = b'T';
    pub(super) const SHORT_BINBYTES: u8 = b'C';
    pub(super) const BINBYTES: u8 = b'B';
    pub(super) const BINBYTES8: u8 = 0x8e;
    pub(super) const BYTEARRAY8: u8 = 0x96;
    pub(super) const EMPTY_TUPLE: u8 = b')';
    pub(super) const TUPLE1: u8 = 0x85;
    pub(super) const TUPLE3: u8 = 0x87;
    pub(super) const TUPLE: u8 = b't';
    pub(super) const EMPTY_LIST: u8 = b']';
    pub(super) const EMPTY_DICT: u8 = b'}';
    pub(super) const GLOBAL: u8 = b'c';
    pub(super) const STACK_GLOBAL: u8 = 0x93;
    pub(super) const REDUCE: u8 = b'R';
    pub(super) const BUILD: u8 = b'b';
}

/// A Python object. A copy shares its memory, so naming one many times costs nothing.
#[derive(Clone)]
pub(super) enum Object {
    None,
    /// A boolean too.
    Int(i64),
    /// Bytes, or text as UTF-8: Python 2 has one type for both. A global is the text `module.name`.
    Bytes(Rc<Vec<u8>>),
    Tuple(Rc<[Object]>),
    /// What calling `function` would give, and the state that this would then be handed.
    Call {
        function: Rc<Vec<u8>>,
        arguments: Rc<[Object]>,
        state: Rc<[Object]>,
    },
}

/// Why a pickle was not read.
pub(super) enum Failure {
    /// It says that it holds this many bytes.
    TooLarge(u64),
    /// It holds a list, as an array of objects does.
    List,
    /// It holds a dict.
    Dict,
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

/// Reads one object. The length of each string is added to `taken`, which may not pass `max_bytes`.
pub(super) fn read(source: &mut impl Read, taken: &mut u64, max_bytes: u64) -> Result<Object, Failure> {
    use opcode::*;
    let mut source = Source { source, taken, max_bytes };
    if source.number(1)? as u8 != PROTO {
        let problem = "it is in none of protocols 2 to 5; Ray 0.8.0 and earlier wrote Arrow in place of a pickle";
        return Err(io::Error::other(problem).into());
    }
    source.number(1)?;

    let mut stack: Vec<Object> = Vec::new();
    let mut marks: Vec<usize> = Vec::new();
    let mut memo = HashMap::new();
    for _ in 0..MAX_OPCODES {
        let opcode = source.number(1)? as u8;
        let len = stack.len();
        let top = stack.last().cloned();
        let mut pop = |count: usize| len.checked_sub(count).map(|start| stack.split_off(start)).ok_or_else(unexpected);
        let object = match opcode {
            STOP => return top.ok_or_else(unexpected),
            FRAME => {
                source.number(8)?;
                continue;
            }
            MARK => {
                marks.push(len);
                continue;
            }
            MEMOIZE | BINPUT => {
                let key = if opcode == BINPUT { source.number(1)? } else { memo.len() as u64 };
                memo.insert(key, top.ok_or_else(unexpected)?);
                continue;
            }
            BINGET => memo.get(&source.number(1)?).cloned().ok_or_else(unexpected)?,
            NONE => Object::None,
            NEWTRUE | NEWFALSE => Object::Int((opcode == NEWTRUE).into()),
            BININT1 => Object::Int(source.number(1)? as i64),
            BININT2 => Object::Int(source.number(2)? as i64),
            BININT => Object::Int(source.signed(4)?),
            LONG1 => match source.number(1)? {
                size @ 0..=8 => Object::Int(source.signed(size as usize)?),
                _ => return Err(unexpected()),
            },
            SHORT_BINUNICODE | SHORT_BINSTRING | SHORT_BINBYTES => source.string(1)?,
            BINUNICODE | BINSTRING | BINBYTES => source.string(4)?,
            BINBYTES8 | BYTEARRAY8 => source.string(8)?,
            EMPTY_TUPLE => Object::Tuple([].into()),
            TUPLE1..=TUPLE3 => Object::Tuple(pop(usize::from(opcode - TUPLE1) + 1)?.into()),
            TUPLE => {
                let count = marks.pop().and_then(|mark| len.checked_sub(mark)).ok_or_else(unexpected)?;
                Object::Tuple(pop(count)?.into())
            }
            EMPTY_LIST => return Err(Failure::List),
            EMPTY_DICT => return Err(Failure::Dict),
            GLOBAL => global(&source.line()?, &source.line()?).ok_or_else(unexpected)?,
            STACK_GLOBAL | REDUCE | BUILD => combine(opcode, &pop(2)?).ok_or_else(unexpected)?,
            _ => return Err(unexpected()),
        };
        stack.push(object);
    }
    Err(unexpected())
}

/// The opcodes that make one object of two: a global of its module and name, a call, and the setting of its state.
fn combine(opcode: u8, pair: &[Object]) -> Option<Object> {
    use Object::{Bytes, Call, Tuple};
    match (opcode, pair) {
        (opcode::STACK_GLOBAL, [Bytes(module), Bytes(name)]) => global(module, name),
        (opcode::REDUCE, [Bytes(function), Tuple(arguments)]) => {
            Some(Call { function: function.clone(), arguments: arguments.clone(), state: [].into() })
        }
        (opcode::BUILD, [Call { function, arguments, .. }, Tuple(state)]) => {
            Some(Call { function: function.clone(), arguments: arguments.clone(), state: state.clone() })
        }
        _ => None,
    }
}

fn global(module: &[u8], name: &[u8]) -> Option<Object> {
    (module.len().max(name.len()) <= MAX_NAME_BYTES).then(|| Object::Bytes([module, name].join(&b'.').into()))
}

struct Source<'a, R> {
    source: &'a mut R,
    taken: &'a mut u64,
    max_bytes: u64,
}

impl<R: Read> Source<'_, R> {
    /// An unsigned number of `size` bytes, little-endian.
    fn number(&mut self, size: usize) -> io::Result<u64> {
        let mut bytes = [0; 8];
        self.source.read_exact(&mut bytes[..size]).map(|()| u64::from_le_bytes(bytes))
    }

    /// A number of `size` bytes, little-endian and in two's complement.
    fn signed(&mut self, size: usize) -> io::Result<i64> {
        let unused = 64 - 8 * size as u32;
        Ok((self.number(size)?.unbounded_shl(unused) as i64).unbounded_shr(unused))
    }

    /// Bytes that follow their number, which takes `size`. Memory is taken as they arrive, and not on that number's
    /// word.
    fn string(&mut self, size: usize) -> Result<Object, Failure> {
        let len = self.number(size)?;
        *self.taken = self.taken.saturating_add(len);
        if *self.taken > self.max_bytes {
            return Err(Failure::TooLarge(*self.taken));
        }
        let mut bytes = Vec::new();
        if (self.source.take(len).read_to_end(&mut bytes)? as u64) < len {
            return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into());
        }
        Ok(Object::Bytes(bytes.into()))
    }

    fn line(&mut self) -> Result<Vec<u8>, Failure> {
        let mut bytes = Vec::new();
        loop {
            match self.number(1)? as u8 {
                b'\n' => return Ok(bytes),
                _ if bytes.len() == MAX_NAME_BYTES => return Err(unexpected()),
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
        b"tcnumpy\ndtype\nX\x02\0\0\0u1\x89\x88\x87R\
          (K\x03X\x01\0\0\0|NNNJ\xff\xff\xff\xffJ\xff\xff\xff\xffK\x00tb\x89B",
        &(bytes.len() as u32).to_le_bytes(),
        bytes,
        b"tb.",
    ]
    .concat()
}
