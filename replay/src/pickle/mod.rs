//! Python's pickles, in protocols 2 to 5. A call is described, and never made.
//!
//! The crates for pickles drop the calls, and with them an array's dtype.

mod numpy;
mod object;
mod stack;

use std::io::{self, Read};

pub(crate) use numpy::{NumpyArray, Scalar};
pub use object::Object;
use stack::Stack;

/// An array's pickle has about 60.
const MAX_OPCODES_OF_ARRAY: usize = 500;

/// A space's has a few hundred.
const MAX_OPCODES: usize = 50_000;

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
    pub(super) const NEWOBJ: u8 = 0x81;
    pub(super) const LONG_BINPUT: u8 = b'r';
    pub(super) const LONG_BINGET: u8 = b'j';
    pub(super) const BINFLOAT: u8 = b'G';
    pub(super) const POP: u8 = b'0';
    pub(super) const APPEND: u8 = b'a';
    pub(super) const APPENDS: u8 = b'e';
    pub(super) const SETITEM: u8 = b's';
    pub(super) const SETITEMS: u8 = b'u';
    pub(super) const EMPTY_SET: u8 = 0x8f;
    pub(super) const ADDITEMS: u8 = 0x90;
    pub(super) const FROZENSET: u8 = 0x91;
}

/// Why a pickle was not read.
pub(crate) enum Failure {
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
    io::Error::other("it holds what the pickle of plain data does not").into()
}

/// Reads one object that has no list or dict. The length of each string is added to `taken`, which may not pass
/// `max_bytes`.
pub(crate) fn read_array(source: &mut impl Read, taken: &mut u64, max_bytes: u64) -> Result<Object, Failure> {
    read(Source { source, taken, max_bytes }, true)
}

/// Reads one object of any kind.
pub fn read_pickle(mut bytes: &[u8]) -> io::Result<Object> {
    let max_bytes = bytes.len() as u64;
    read(Source { source: &mut bytes, taken: &mut 0, max_bytes }, false).map_err(|failure| match failure {
        Failure::Damaged(cause) => cause,
        _ => io::ErrorKind::UnexpectedEof.into(),
    })
}

fn read(mut source: Source<'_, impl Read>, is_array: bool) -> Result<Object, Failure> {
    use Object::{Dict, Float, Int, Tuple};
    use opcode::*;
    if source.number(1)? as u8 != PROTO {
        let of_ray = if is_array { "; Ray 0.8.0 and earlier wrote Arrow in place of a pickle" } else { "" };
        return Err(io::Error::other(format!("it is in none of protocols 2 to 5{of_ray}")).into());
    }
    source.number(1)?;

    let mut stack = Stack::default();
    let tuple = |items: &[Object]| Some(Tuple(items.into()));
    for _ in 0..if is_array { MAX_OPCODES_OF_ARRAY } else { MAX_OPCODES } {
        let made_sense = match source.number(1)? as u8 {
            STOP => return stack.pop().ok_or_else(unexpected),
            EMPTY_LIST if is_array => return Err(Failure::List),
            EMPTY_DICT if is_array => return Err(Failure::Dict),
            FRAME => source.number(8).map(|_| Some(()))?,
            MARK => stack.mark(),
            POP => stack.pop().map(drop),
            MEMOIZE => stack.memoize(None),
            BINPUT => stack.memoize(Some(source.number(1)?)),
            LONG_BINPUT => stack.memoize(Some(source.number(4)?)),
            BINGET => stack.recall(source.number(1)?),
            LONG_BINGET => stack.recall(source.number(4)?),
            NONE => stack.push(Object::None),
            opcode @ (NEWTRUE | NEWFALSE) => stack.push(Int((opcode == NEWTRUE).into())),
            BININT1 => stack.push(Int(source.number(1)? as i64)),
            BININT2 => stack.push(Int(source.number(2)? as i64)),
            BININT => stack.push(Int(source.signed(4)?)),
            LONG1 => stack.push(source.long()?),
            BINFLOAT => stack.push(Float(f64::from_bits(source.number(8)?.swap_bytes()))),
            SHORT_BINUNICODE | SHORT_BINSTRING | SHORT_BINBYTES => stack.push(source.string(1)?),
            BINUNICODE | BINSTRING | BINBYTES => stack.push(source.string(4)?),
            BINBYTES8 | BYTEARRAY8 => stack.push(source.string(8)?),
            EMPTY_TUPLE | EMPTY_LIST | EMPTY_SET => stack.combine(0, tuple),
            EMPTY_DICT => stack.push(Dict([].into())),
            opcode @ TUPLE1..=TUPLE3 => stack.combine(usize::from(opcode - TUPLE1) + 1, tuple),
            TUPLE | FROZENSET => stack.since_mark().and_then(|count| stack.combine(count, tuple)),
            APPEND => stack.change(1, extend),
            SETITEM => stack.change(2, extend),
            APPENDS | SETITEMS | ADDITEMS => stack.since_mark().and_then(|count| stack.change(count, extend)),
            GLOBAL => global(&source.line()?, &source.line()?).and_then(|global| stack.push(global)),
            STACK_GLOBAL => stack.combine(2, |pair| global(pair[0].text()?.as_bytes(), pair[1].text()?.as_bytes())),
            REDUCE | NEWOBJ => stack.combine(2, call),
            BUILD => stack.change(1, |instance, state| build(instance, &state[0])),
            _ => None,
        };
        made_sense.ok_or_else(unexpected)?;
    }
    Err(unexpected())
}

/// A call, from a function and its arguments.
fn call(pair: &[Object]) -> Option<Object> {
    let [function, Object::Tuple(arguments)] = pair else { return None };
    let function = if let Object::Bytes(name) = function { name.clone() } else { Default::default() };
    Some(Object::Call { function, arguments: arguments.clone(), state: [].into() })
}

/// The `instance`, once it has been handed its `state`.
fn build(instance: &Object, state: &Object) -> Option<Object> {
    let Object::Call { function, arguments, .. } = instance else { return None };
    let state = if let Object::Tuple(items) = state { items.clone() } else { [state.clone()].into() };
    Some(Object::Call { function: function.clone(), arguments: arguments.clone(), state })
}

/// The `container`, with more `items`. One that a call makes, such as an `OrderedDict`, has them as its state.
fn extend(container: &Object, items: &[Object]) -> Option<Object> {
    match container {
        Object::Tuple(own) => Some(Object::Tuple([own, items].concat().into())),
        Object::Dict(own) => Some(Object::Dict([own, items].concat().into())),
        Object::Call { function, arguments, state } => {
            let own = extend(state.first().unwrap_or(&Object::Dict([].into())), items)?;
            Some(Object::Call { function: function.clone(), arguments: arguments.clone(), state: [own].into() })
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

    /// An integer that follows its size.
    fn long(&mut self) -> io::Result<Object> {
        match self.number(1)? as usize {
            size @ 0..=8 => self.signed(size).map(Object::Int),
            size => self.source.read_exact(&mut vec![0; size]).map(|()| Object::None),
        }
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
pub(crate) fn of_bytes(shape: &[usize], bytes: &[u8]) -> Vec<u8> {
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

#[cfg(test)]
mod tests {
    use super::*;

    /// `a = OrderedDict(x=0.5); {"a": a, "b": a}`, in which the memo first gets `a` while it is empty.
    #[test]
    fn an_object_is_named_again_as_it_has_become() {
        let pickle = b"\x80\x02}(U\x01accollections\nOrderedDict\n)Rq\x01U\x01xG?\xe0\0\0\0\0\0\0sU\x01bh\x01u.";
        let object = read_pickle(pickle).unwrap();
        assert_eq!(object.get("b").and_then(|inner| inner.get("x")?.number()), Some(0.5));
    }

    #[test]
    fn a_short_pickle_takes_neither_all_memory_nor_the_whole_stack() {
        let copying = [&b"\x80\x02("[..], &[b'N'; 20_000], b"tq\0", &b"h\0Na".repeat(6000), b"."].concat();
        let nesting = [&b"\x80\x02N"[..], &[opcode::TUPLE1; 40_000], b"."].concat();
        assert!(read_pickle(&copying).is_err() && read_pickle(&nesting).is_err());
    }
}
