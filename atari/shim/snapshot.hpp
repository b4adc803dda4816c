// The emulator's whole state: ALE's own snapshot, after the parts of the video chip that it leaves out.
//
// Without them a restored game diverges: Q*bert ends frames early and needs the partial-frame flag, and the sprite
// masks decide collisions.
#pragma once

#include <cstring>
#include <stdexcept>
#include <string>
#include <string_view>

#include "ale/ale_interface.hpp"
#include "ale/emucore/TIA.hxx"

namespace snapshot {

using ale::stella::TIA;

constexpr size_t kLineWidth = 160;
constexpr size_t kBufferSize = kLineWidth * 300;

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
  transfer_pointer(transfer, mask, reinterpret_cast<const Entry*>(&table), sizeof table / sizeof(Entry) - kLineWidth);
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
  return bytes + ale.cloneState(false).serialize();
}

inline void restore(ale::ALEInterface& ale, TIA& video, std::string_view bytes) {
  transfer_omitted(video, [&](void* field, size_t size) {
    if (bytes.size() < size) throw std::out_of_range("length");
    std::memcpy(field, bytes.data(), size);
    bytes.remove_prefix(size);
  });
  ale.restoreState(ale::ALEState(std::string(bytes)));
}

}  // namespace snapshot
