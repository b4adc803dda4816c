//! One emulated console, behind a safe interface. The other side is `shim/emulator.cpp`.

use std::cell::Cell;
use std::ffi::{CString, c_char, c_int};
use std::io::Write;
use std::marker::PhantomData;
use std::ptr::NonNull;

// ALE calls zlib.
use libz_sys as _;
use rlburn_core::{Error, Result, StateReader, StateWriter, Stateful};

#[cfg(test)]
mod tests;

/// Pixels in a row of the screen.
pub(crate) const SCREEN_WIDTH: usize = 160;

/// The joystick's positions, in the order of ALE's codes.
pub(crate) const ACTION_NAMES: [&str; 18] = [
    "NOOP",
    "FIRE",
    "UP",
    "RIGHT",
    "LEFT",
    "DOWN",
    "UPRIGHT",
    "UPLEFT",
    "DOWNRIGHT",
    "DOWNLEFT",
    "UPFIRE",
    "RIGHTFIRE",
    "LEFTFIRE",
    "DOWNFIRE",
    "UPRIGHTFIRE",
    "UPLEFTFIRE",
    "DOWNRIGHTFIRE",
    "DOWNLEFTFIRE",
];
pub(crate) const NOOP: u8 = 0;
pub(crate) const FIRE: u8 = 1;
pub(crate) const UP: u8 = 2;

/// The shim's `Emulator`.
#[repr(C)]
struct Opaque([u8; 0]);

/// A live emulator. Only `rlburn_ale_open` makes one, and only [`Emulator`] holds one, which is what makes the
/// functions below that take nothing else safe.
#[derive(Clone, Copy)]
#[repr(transparent)]
struct Handle(NonNull<Opaque>);

unsafe extern "C" {
    fn rlburn_ale_open(rom_path: *const c_char) -> Option<Handle>;
    fn rlburn_ale_close(handle: Handle);
    safe fn rlburn_ale_speed_up(handle: Handle) -> bool;
    safe fn rlburn_ale_reset(handle: Handle) -> bool;
    safe fn rlburn_ale_act(handle: Handle, action: c_int, score: &mut c_int) -> bool;
    safe fn rlburn_ale_game_over(handle: Handle) -> bool;
    safe fn rlburn_ale_lives(handle: Handle) -> c_int;
    safe fn rlburn_ale_uses_action(handle: Handle, action: c_int) -> bool;
    safe fn rlburn_ale_screen(handle: Handle, length: &mut usize) -> *const u8;
    safe fn rlburn_ale_grey_levels(handle: Handle, levels: &mut [u8; 256]);
    safe fn rlburn_ale_palette(handle: Handle, palette: &mut [[u8; 3]; 256]);
    safe fn rlburn_ale_save(handle: Handle, length: &mut usize) -> *const u8;
    fn rlburn_ale_restore(handle: Handle, bytes: *const u8, length: usize) -> bool;
}

pub(crate) struct Emulator {
    handle: Handle,
    game: &'static str,
    /// Saving writes to the shim's buffer through `&self`.
    not_sync: PhantomData<Cell<()>>,
}

// SAFETY: an emulator owns all that it changes, and is tied to no thread. ALE's shared tables are filled under
// `call_once`, and only read afterwards.
unsafe impl Send for Emulator {}

impl Emulator {
    pub(crate) fn new(game: &'static str, rom: &[u8]) -> Result<Self> {
        let emulator = Self::original(game, rom)?;
        emulator.check(rlburn_ale_speed_up(emulator.handle), "start")?;
        Ok(emulator)
    }

    /// With ALE's own processor and drawing, which ours must agree with.
    fn original(game: &'static str, rom: &[u8]) -> Result<Self> {
        // ALE loads only from a path.
        let folder = std::env::temp_dir();
        let mut file = tempfile::NamedTempFile::new().map_err(Error::file(&folder))?;
        file.write_all(rom).map_err(Error::file(&folder))?;
        let path = CString::new(file.path().as_os_str().as_encoded_bytes()).map_err(Error::file(&folder))?;
        // SAFETY: `path` is a C string that outlives the call.
        let handle = unsafe { rlburn_ale_open(path.as_ptr()) };
        let handle = handle.ok_or_else(|| Error::Failed(format!("the emulator could not load {game}")))?;
        Ok(Self { handle, game, not_sync: PhantomData })
    }

    pub(crate) fn game(&self) -> &'static str {
        self.game
    }

    pub(crate) fn reset(&mut self) -> Result<()> {
        self.check(rlburn_ale_reset(self.handle), "reset")
    }

    /// Plays one frame, and gives the points won in it. Once the game is over it does nothing.
    pub(crate) fn act(&mut self, action: u8) -> Result<i32> {
        let mut score = 0;
        let played = usize::from(action) < ACTION_NAMES.len() && rlburn_ale_act(self.handle, action.into(), &mut score);
        self.check(played, "play a frame of").map(|()| score)
    }

    pub(crate) fn game_over(&self) -> bool {
        rlburn_ale_game_over(self.handle)
    }

    pub(crate) fn lives(&self) -> i32 {
        rlburn_ale_lives(self.handle)
    }

    /// Whether the action is in the game's minimal set.
    pub(crate) fn uses_action(&self, action: u8) -> bool {
        rlburn_ale_uses_action(self.handle, action.into())
    }

    /// The colour of each pixel, row by row.
    pub(crate) fn screen(&self) -> &[u8] {
        let mut length = 0;
        let pixels = rlburn_ale_screen(self.handle, &mut length);
        // SAFETY: the frame buffer has that length, and changes only under `&mut self`.
        unsafe { std::slice::from_raw_parts(pixels, length) }
    }

    /// The grey level of each colour.
    pub(crate) fn grey_levels(&self) -> [u8; 256] {
        let mut levels = [0; 256];
        rlburn_ale_grey_levels(self.handle, &mut levels);
        levels
    }

    /// The red, green and blue of each colour.
    pub(crate) fn palette(&self) -> [[u8; 3]; 256] {
        let mut palette = [[0; 3]; 256];
        rlburn_ale_palette(self.handle, &mut palette);
        palette
    }

    fn snapshot(&self) -> Result<Vec<u8>> {
        let mut length = 0;
        let bytes = rlburn_ale_save(self.handle, &mut length);
        self.check(!bytes.is_null(), "save")?;
        // SAFETY: the shim keeps that many bytes until the next save, and this type is not `Sync`.
        Ok(unsafe { std::slice::from_raw_parts(bytes, length) }.to_vec())
    }

    fn load(&mut self, snapshot: &[u8]) -> Result<()> {
        // SAFETY: the bytes outlive the call, and the shim validates them.
        let restored = unsafe { rlburn_ale_restore(self.handle, snapshot.as_ptr(), snapshot.len()) };
        if restored {
            Ok(())
        } else {
            Err(Error::State(format!("the emulator's snapshot of {} is invalid", self.game)))
        }
    }

    fn check(&self, succeeded: bool, work: &str) -> Result<()> {
        if succeeded { Ok(()) } else { Err(Error::Failed(format!("the emulator could not {work} {}", self.game))) }
    }
}

impl Drop for Emulator {
    fn drop(&mut self) {
        // SAFETY: nothing uses the handle after this.
        unsafe { rlburn_ale_close(self.handle) }
    }
}

impl Stateful for Emulator {
    fn save(&self, state: &mut StateWriter) -> Result<()> {
        let snapshot = self.snapshot()?;
        state.section("emulator", 1)?;
        state.value(self.game)?;
        state.bytes(&snapshot)?;
        state.value(&crc32c::crc32c(&snapshot))
    }

    fn restore(&mut self, state: &mut StateReader) -> Result<()> {
        state.section("emulator", 1)?;
        state.expect("the game", &self.game.to_string())?;
        let snapshot = state.bytes()?;
        state.expect("the emulator's checksum", &crc32c::crc32c(&snapshot))?;
        self.load(&snapshot)
    }
}
