//! A GPU without burn, on which each buffer is an allocation of exactly its size.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::{CStr, CString, c_void};
use std::rc::Rc;

use cudarc::driver::result::{self, stream};
use cudarc::driver::sys::{CUdeviceptr, CUfunction, CUstream};
use cudarc::nvrtc::result as nvrtc;

use crate::cuda::kernel::{COUNTER_BYTES, Gpu, Kernel, SCRATCH_BYTES, THREADS};

pub(super) struct Allocation {
    start: CUdeviceptr,
    bytes: usize,
}

impl Allocation {
    fn new(bytes: usize) -> Rc<Self> {
        // SAFETY: the memory is only ever read by the GPU, or after a download.
        Rc::new(Self { start: unsafe { result::malloc_sync(bytes) }.unwrap(), bytes })
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: this is its only owner, and the driver first waits for the work that is queued.
        unsafe { result::free_sync(self.start) }.unwrap();
    }
}

pub(super) struct Card {
    stream: CUstream,
    scratch: Rc<Allocation>,
    compiled: RefCell<HashMap<String, CUfunction>>,
}

impl Card {
    pub(super) fn open() -> Self {
        result::init().unwrap();
        // SAFETY: the device is the driver's own, and its context is never released.
        unsafe { result::ctx::set_current(result::primary_ctx::retain(result::device::get(0).unwrap()).unwrap()) }
            .unwrap();
        let stream = stream::create(stream::StreamKind::NonBlocking).unwrap();
        let card = Self { stream, scratch: Allocation::new(SCRATCH_BYTES), compiled: RefCell::default() };
        card.write(&card.scratch, &[0; COUNTER_BYTES]);
        card
    }

    fn write(&self, buffer: &Allocation, bytes: &[u8]) {
        // SAFETY: they fit, and the driver has copied pageable memory when it returns.
        unsafe { result::memcpy_htod_async(buffer.start, &bytes[..bytes.len().min(buffer.bytes)], self.stream) }
            .unwrap();
    }

    pub(super) fn upload<T: bytemuck::Pod>(&self, values: &[T]) -> Rc<Allocation> {
        let buffer = Allocation::new(size_of_val(values));
        self.write(&buffer, bytemuck::cast_slice(values));
        buffer
    }

    pub(super) fn read(&self, buffer: &Allocation) -> Vec<f32> {
        let mut values = vec![0.0; buffer.bytes / size_of::<f32>()];
        // SAFETY: they are of the buffer's size, and are not looked at before the copy is done.
        unsafe {
            result::memcpy_dtoh_async(&mut values, buffer.start, self.stream).unwrap();
            stream::synchronize(self.stream).unwrap();
        }
        values
    }
}

fn compile(kernel: &Kernel) -> CUfunction {
    let source = CString::new(kernel.text()).unwrap();
    let program = nvrtc::create_program(&source, None).unwrap();
    let headers = format!("--include-path={}/include", std::env::var("CUDA_PATH").unwrap_or("/usr/local/cuda".into()));
    // SAFETY: the program is never destroyed, and NVRTC ends its log and its PTX with a zero.
    unsafe {
        if nvrtc::compile_program(program, &[headers]).is_err() {
            panic!("{}", CStr::from_ptr(nvrtc::get_program_log(program).unwrap().as_ptr()).to_string_lossy());
        }
        let module = result::module::load_data(nvrtc::get_ptx(program).unwrap().as_ptr().cast()).unwrap();
        result::module::get_function(module, CString::new(kernel.entry).unwrap()).unwrap()
    }
}

impl Gpu for Card {
    type Buffer = Rc<Allocation>;

    fn floats(&self, len: usize) -> Self::Buffer {
        Allocation::new(len * size_of::<f32>())
    }

    fn scratch(&self) -> Self::Buffer {
        self.scratch.clone()
    }

    fn launch(&self, kernel: Kernel, blocks: usize, reads: &[&Self::Buffer], writes: &[&Self::Buffer], words: &[u32]) {
        let function = *self.compiled.borrow_mut().entry(kernel.text()).or_insert_with(|| compile(&kernel));
        let pointers = reads.iter().chain(writes).map(|buffer| &raw const buffer.start as *mut c_void);
        let mut arguments = Vec::from_iter(pointers.chain([words.as_ptr() as *mut c_void]));
        let block = (THREADS as u32, 1, 1);
        // SAFETY: that these are the kernel's arguments is what is being tested.
        unsafe { result::launch_kernel(function, (blocks as u32, 1, 1), block, 0, self.stream, &mut arguments) }
            .unwrap();
    }
}
