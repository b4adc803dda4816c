// The emulator's whole state: ALE's own snapshot, after the parts of the video chip that it leaves out.
//
// Without them a restored game diverges: Q*bert ends frames early and needs the partial-frame flag, and the sprite
// masks decide collisions.
#pragma once

#include <cmath>
#include <cstring>
#include <stdexcept>
#include <string>
#include <string_view>

#include "ale/ale_interface.hpp"
#include "ale/emucore/CartDPC.hxx"
#include "ale/emucore/CartE0.hxx"
#include "ale/emucore/TIA.hxx"
#include "scanline.hpp"
#include "scoring.hpp"
#include "validation.hpp"

namespace snapshot {

using ale::stella::TIA;

constexpr size_t kBufferSize = kPixelsPerLine * 300;

// Passes a pointer as its offset from `base`. The range is checked, so a bad snapshot cannot make it stray.
template <class Pointer, class Transfer>
void transfer_pointer(Transfer& transfer, Pointer& pointer, Pointer base, size_t last_offset) {
  uint64_t offset = (reinterpret_cast<uintptr_t>(pointer) - reinterpret_cast<uintptr_t>(base)) / sizeof *base;
  transfer(&offset, sizeof offset);
  if (offset > last_offset) throw std::out_of_range("offset");
  pointer = base + offset;
}

// A mask points at a line's worth of entries in one of the chip's static tables.
template <class Entry, class Table, class Transfer>
void transfer_mask(Transfer& transfer, const Entry*& mask, const Table& table) {
  const size_t last_offset = sizeof table / sizeof(Entry) - kPixelsPerLine;
  transfer_pointer(transfer, mask, reinterpret_cast<const Entry*>(&table), last_offset);
}

// Calls `transfer(address, size)`, which reads or writes, on each omitted field.
template <class Transfer>
void transfer_omitted(TIA& video, Transfer transfer) {
  auto transfer_flag = [&](bool& flag) {
    uint8_t byte = flag;
    transfer(&byte, 1);
    flag = byte != 0;
  };
  transfer_flag(video.myPartialFrameFlag);
  transfer_flag(video.myFrameGreyed);
  transfer(video.myCurrentFrameBuffer, kBufferSize);
  transfer(video.myPreviousFrameBuffer, kBufferSize);
  transfer_pointer(transfer, video.myFramePointer, video.myCurrentFrameBuffer, kBufferSize);
  transfer_mask(transfer, video.myCurrentPFMask, TIA::ourPlayfieldTable);
  transfer_mask(transfer, video.myCurrentBLMask, TIA::ourBallMaskTable);
  transfer_mask(transfer, video.myCurrentP0Mask, TIA::ourPlayerMaskTable);
  transfer_mask(transfer, video.myCurrentP1Mask, TIA::ourPlayerMaskTable);
  transfer_mask(transfer, video.myCurrentM1Mask, TIA::ourMissleMaskTable);

  // The first missile alone may point into a second table.
  bool disabled = video.myCurrentM0Mask == TIA::ourDisabledMaskTable;
  transfer_flag(disabled);
  if (disabled) {
    video.myCurrentM0Mask = TIA::ourDisabledMaskTable;
  } else {
    transfer_mask(transfer, video.myCurrentM0Mask, TIA::ourMissleMaskTable);
  }
}

inline std::string save(ale::ALEInterface& ale, TIA& video) {
  std::string bytes;
  transfer_omitted(video, [&](void* field, size_t size) { bytes.append(static_cast<const char*>(field), size); });
  ale::ALEState state = ale.cloneState(false);
  scoring::complete(*ale.romSettings, state.m_serialized_state);
  return bytes + state.serialize();
}

// What two types of cartridge fail to do when they read their state.
inline void finish_loading(ale::stella::Cartridge& cartridge) {
  if (auto* sliced = dynamic_cast<ale::stella::CartridgeE0*>(&cartridge)) {
    sliced->segmentZero(sliced->myCurrentSlice[0]);
    sliced->segmentOne(sliced->myCurrentSlice[1]);
    sliced->segmentTwo(sliced->myCurrentSlice[2]);
  } else if (auto* musical = dynamic_cast<ale::stella::CartridgeDPC*>(&cartridge)) {
    // The music's phase is cut to eight decimals. From the middle of that interval, it is saved as the same number.
    musical->myFractionalClocks += std::copysign(0.5e-8, musical->myFractionalClocks);
  }
}

// If this throws, the emulator is not fit to run.
inline void load(ale::ALEInterface& ale, TIA& video, std::string_view bytes) {
  transfer_omitted(video, [&](void* field, size_t size) {
    if (bytes.size() < size) throw std::out_of_range("length");
    std::memcpy(field, bytes.data(), size);
    bytes.remove_prefix(size);
  });
  validation::check_layout(ale, bytes);
  ale.restoreState(ale::ALEState(std::string(bytes)));
  validation::check_video(video);

  ale::stella::System& system = ale.theOSystem->console().system();
  scoring::recover(*ale.romSettings, system);
  finish_loading(validation::cartridge_of(system));
}

// If this throws, the emulator is as it was.
inline void restore(ale::ALEInterface& ale, TIA& video, std::string_view bytes) {
  const std::string before = save(ale, video);
  try {
    load(ale, video, bytes);
  } catch (...) {
    load(ale, video, before);
    throw;
  }
}

}  // namespace snapshot
