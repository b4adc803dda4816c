// Checks on ALE's own snapshot, since ALE trusts every length, count and index in it.
//
// RAM and the processor's registers may hold anything, so a snapshot can run any 6502 program. What is checked here is
// what every program keeps true.
#pragma once

#include <algorithm>
#include <cstdint>
#include <stdexcept>
#include <string_view>

#include "ale/ale_interface.hpp"
#include "ale/emucore/Cart.hxx"
#include "ale/emucore/Serializer.hxx"
#include "ale/emucore/TIA.hxx"
#include "scanline.hpp"

namespace validation {

using ale::stella::Cartridge;
using ale::stella::Serializer;
using ale::stella::TIA;

inline void require(bool holds) {
  if (!holds) throw std::invalid_argument("invalid snapshot");
}

// Walks what ALE's `Serializer` writes: little-endian words of 32 bits, and strings that follow their length.
class Reader {
 public:
  explicit Reader(std::string_view bytes) : rest(bytes) {}

  std::string_view bytes(size_t size) {
    require(size <= rest.size());
    const std::string_view taken = rest.substr(0, size);
    rest.remove_prefix(size);
    return taken;
  }

  uint32_t word() {
    uint32_t value = 0;
    const std::string_view taken = bytes(4);
    for (int i = 0; i < 4; i++) value |= uint32_t{static_cast<uint8_t>(taken[i])} << 8 * i;
    return value;
  }

  std::string_view string() { return bytes(word()); }
  void expect_word(uint32_t own) { require(word() == own); }
  void expect_string(std::string_view own) { require(string() == own); }
  void expect_between(uint32_t min, uint32_t max) {
    const uint32_t value = word();
    require(min <= value && value <= max);
  }
  void expect_end() { require(rest.empty()); }

  void words(size_t count) { bytes(4 * count); }

  void flags(size_t count) {
    for (size_t i = 0; i < count; i++) {
      const uint32_t flag = word();
      require(flag == Serializer::TruePattern || flag == Serializer::FalsePattern);
    }
  }

  // An array, after its length.
  void array(uint32_t length, uint32_t max_entry) {
    expect_word(length);
    for (uint32_t i = 0; i < length; i++) expect_between(0, max_entry);
  }

 private:
  std::string_view rest;
};

// The console attaches it last.
inline Cartridge& cartridge_of(ale::stella::System& system) {
  return static_cast<Cartridge&>(*system.myDevices[system.myNumberOfDevices - 1]);
}

inline void check_processor_layout(Reader& in) {
  in.expect_string("M6502Low");
  in.words(6);  // Registers
  in.flags(7);  // Status
  in.words(1);  // Why it stopped
}

inline void check_riot_layout(Reader& in) {
  in.expect_string("M6532");
  in.array(128, 0xFF);       // RAM
  in.words(1);               // Timer
  in.expect_between(0, 10);  // Its interval, as a shift
  in.words(2);               // When it was set and read
  in.flags(1);               // Whether it was read
  in.words(2);               // Port directions
}

inline void check_video_layout(Reader& in) {
  in.expect_string("TIA");
  in.words(19);  // Clocks, controls and colours
  in.flags(2);   // Reflection
  in.words(5);   // Graphics
  in.flags(4);   // Missiles and ball
  in.words(5);   // Motion
  in.flags(5);   // Delays and locks
  in.words(9);   // Collisions, positions, present graphics and the last move
  in.flags(2);   // Effects of that move
  in.words(1);   // Their counter
  in.flags(1);   // Whether the paddles are grounded
  in.words(1);   // When they last were
  in.expect_string("TIASound");
  in.words(7);
}

// These are the types that the embedded games use.
inline void check_cartridge_layout(Reader& in, Cartridge& cartridge) {
  const std::string_view type = cartridge.name();
  const uint32_t last_bank = cartridge.bankCount() - 1;
  in.expect_string(type);
  if (type == "CartridgeF8" || type == "CartridgeF6") {
    in.expect_between(0, last_bank);
  } else if (type == "CartridgeF8SC" || type == "CartridgeF6SC") {
    in.expect_between(0, last_bank);
    in.array(128, 0xFF);  // RAM
  } else if (type == "CartridgeE0") {
    in.array(4, 7);  // Slices
  } else if (type == "CartridgeDPC") {
    in.expect_between(0, last_bank);
    in.array(8, 0xFF);   // Tops
    in.array(8, 0xFF);   // Bottoms
    in.array(8, 0x7FF);  // Counters, which index the graphics
    in.array(8, 0xFF);   // Flags
    in.expect_word(3);   // Voices
    in.flags(3);         // Whether each plays
    in.words(3);         // Random number and clocks
  } else {
    require(type == "Cartridge2K" || type == "Cartridge4K" || type == "CartridgeFE");
  }
}

inline void check_console_layout(ale::ALEInterface& ale, Reader in) {
  in.expect_string(ale.environment->m_cartridge_md5);
  in.expect_string("System");
  in.words(1);  // Cycles
  in.string();  // A Mersenne twister, which works from any state
  check_processor_layout(in);
  check_riot_layout(in);
  check_video_layout(in);
  check_cartridge_layout(in, cartridge_of(ale.theOSystem->console().system()));

  // A game's rules keep a fixed number of scores and flags, and index nothing by them.
  Serializer rules;
  ale.romSettings->saveState(rules);
  in.bytes(rules.get_str().size());
  in.expect_word(Serializer::FalsePattern);  // ALE's own random generator does not follow
  in.expect_end();
}

// Throws unless ALE can read `bytes`, as an `ALEState` of this game, within its own arrays.
inline void check_layout(ale::ALEInterface& ale, std::string_view bytes) {
  const ale::ALEState& own = ale.environment->getState();
  Reader in(bytes);
  in.expect_between(own.m_paddle_min, own.m_paddle_max);  // Left paddle
  in.expect_between(own.m_paddle_min, own.m_paddle_max);  // Right paddle
  in.words(2);                                            // Frame numbers
  in.expect_word(own.m_mode);
  in.expect_word(own.m_difficulty);
  check_console_layout(ale, Reader(in.string()));
  in.expect_word(own.m_paddle_min);
  in.expect_word(own.m_paddle_max);
  in.expect_end();
}

// Whether the beam's clock, its place in the line and its pixel agree, in a frame whose first row began at `origin`.
inline bool beam_agrees(const TIA& video, int origin) {
  if (video.myClockAtLastUpdate < origin || video.myClockAtLastUpdate > video.myClockStopDisplay) return false;
  const int row = (video.myClockAtLastUpdate - origin) / kClocksPerLine;
  const int clock_in_row = (video.myClockAtLastUpdate - origin) % kClocksPerLine;
  const int pixel = row * kPixelsPerLine + std::max(clock_in_row - kBlankClocks, 0);
  // Between two rows, the beam may be at the end of one or at the start of the next.
  const bool ends_row = clock_in_row == 0 && video.myClocksToEndOfScanLine == 0;
  return (ends_row || video.myClocksToEndOfScanLine == kClocksPerLine - clock_in_row) &&
         video.myFramePointer == video.myCurrentFrameBuffer + pixel;
}

// Throws unless the video chip, as loaded, will stay within its tables and its frame buffer.
inline void check_video(const TIA& video) {
  for (int position : {video.myPOSP0, video.myPOSP1, video.myPOSM0, video.myPOSM1, video.myPOSBL}) {
    require(0 <= position && position < kPixelsPerLine);
  }
  for (int motion : {video.myHMP0, video.myHMP1, video.myHMM0, video.myHMM1, video.myHMBL}) {
    require(0 <= motion && motion < 16);
  }
  const int frame_start = video.myClockWhenFrameStarted;
  require(-kClocksPerLine < frame_start && frame_start <= 0);
  require(video.myClockStartDisplay == frame_start + static_cast<int>(video.myStartDisplayOffset));
  require(video.myClockStopDisplay == frame_start + static_cast<int>(video.myStopDisplayOffset));
  // A frame that a reset interrupted is drawn from its very start. Every game's still fits the buffer.
  require(beam_agrees(video, video.myClockStartDisplay) || beam_agrees(video, frame_start));
}

}  // namespace validation
