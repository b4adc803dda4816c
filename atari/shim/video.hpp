// The video chip's registers. Those that games write on every line are here, and the rest are left to ALE.
#pragma once

#include "ale/emucore/M6502.hxx"
#include "ale/emucore/System.hxx"
#include "beam.hpp"

class Video {
 public:
  using TIA = ale::stella::TIA;

  explicit Video(TIA& chip) : chip(chip), beam(chip) {}

  static bool answers(uint16_t address) { return !(address & 0x1080); }

  uint8_t read(uint16_t address) {
    beam.owe(clock());
    beam.catch_up();
    return chip.TIA::peek(address);
  }

  [[gnu::always_inline]] void write(uint16_t address, uint8_t value) {
    const int target = address & 0x3F;
    const int frame_clocks = clock() - chip.myClockWhenFrameStarted;
    beam.owe(clock() + delay(target, frame_clocks));
    // ALE ends a frame that has too many lines.
    const bool overruns = frame_clocks >= (chip.myMaximumNumberOfScanlines + 1) * kClocksPerLine;
    if (!overruns && write_frequent(target, value)) return;
    beam.catch_up();
    chip.TIA::poke(target, value);
  }

  void finish() { beam.finish(); }

 private:
  // They have the names that the console's manual gives them.
  enum Register {
    WSYNC = 0x02,
    COLUP0 = 0x06, COLUP1, COLUPF, COLUBK,
    PF0 = 0x0D, PF1, PF2,
    GRP0 = 0x1B, GRP1, ENAM0, ENAM1, ENABL, HMP0, HMP1,
    HMM1 = 0x23, HMBL,
    HMCLR = 0x2B,
  };

  int clock() const { return chip.mySystem->cycles() * 3; }

  // The clocks until a write shows. For the playfield, that depends on the beam's place.
  static int delay(int target, int frame_clocks) {
    static constexpr int kPlayfieldDelays[] = {4, 5, 2, 3};
    const int fixed = TIA::ourPokeDelayTable[target];
    return fixed >= 0 ? fixed : kPlayfieldDelays[frame_clocks / 3 & 3];
  }

  // Returns whether the register is one of ours.
  [[gnu::always_inline]] bool write_frequent(int target, uint8_t value) {
    switch (target) {
      case WSYNC:
        if (chip.mySystem->m6502().lastAccessWasRead()) chip.waitHorizontalSync();
        break;
      case COLUP0: set_colour(Painter::kLeftPlayerColour, value); break;
      case COLUP1: set_colour(Painter::kRightPlayerColour, value); break;
      case COLUPF: set_colour(Painter::kFieldColour, value); break;
      case COLUBK: set_colour(Painter::kBackgroundColour, value); break;
      case PF0: set_playfield(0x0000F, value >> 4); break;
      case PF1: set_playfield(0x00FF0, value << 4); break;
      case PF2: set_playfield(0xFF000, value << 12); break;
      case GRP0:
        chip.myGRP0 = value;
        chip.myDGRP1 = chip.myGRP1;
        show_players();
        break;
      case GRP1:
        chip.myGRP1 = value;
        chip.myDGRP0 = chip.myGRP0;
        chip.myDENABL = chip.myENABL;
        show_players();
        show_ball();
        break;
      case ENAM0:
        chip.myENAM0 = value & 0x02;
        enable(TIA::myM0Bit, chip.myENAM0 && !chip.myRESMP0);
        break;
      case ENAM1:
        chip.myENAM1 = value & 0x02;
        enable(TIA::myM1Bit, chip.myENAM1 && !chip.myRESMP1);
        break;
      case ENABL:
        chip.myENABL = value & 0x02;
        show_ball();
        break;
      case HMP0: chip.myHMP0 = value >> 4; break;
      case HMP1: chip.myHMP1 = value >> 4; break;
      case HMM1: chip.myHMM1 = value >> 4; break;
      case HMBL: chip.myHMBL = value >> 4; break;
      case HMCLR: chip.myHMP0 = chip.myHMP1 = chip.myHMM0 = chip.myHMM1 = chip.myHMBL = 0; break;
      default: return false;
    }
    return true;
  }

  // Sets something that the picture depends on.
  template <class Field>
  void change(Field& field, uint32_t value) {
    if (field == value) return;
    beam.catch_up();
    field = value;
  }

  void enable(int object, bool enabled) {
    change(chip.myEnabledObjects, (chip.myEnabledObjects & ~object) | (enabled ? object : 0));
  }

  // A PAL television loses its colours after a frame with an odd number of lines. The lowest bit marks that.
  void set_colour(Painter::Colour colour, uint8_t value) {
    const bool lost = chip.myColorLossEnabled && (chip.myScanlineCountForLastFrame & 1);
    change(chip.myColor[colour], ((value & 0xFE) | lost) * 0x01010101u);
  }

  void set_playfield(uint32_t part, uint32_t bits) {
    change(chip.myPF, (chip.myPF & 0xFFFFF & ~part) | bits);
    enable(TIA::myPFBit, chip.myPF);
  }

  void show_players() {
    const auto shape = [](uint8_t bits, bool reflected) { return reflected ? TIA::ourPlayerReflectTable[bits] : bits; };
    change(chip.myCurrentGRP0, shape(chip.myVDELP0 ? chip.myDGRP0 : chip.myGRP0, chip.myREFP0));
    change(chip.myCurrentGRP1, shape(chip.myVDELP1 ? chip.myDGRP1 : chip.myGRP1, chip.myREFP1));
    enable(TIA::myP0Bit, chip.myCurrentGRP0);
    enable(TIA::myP1Bit, chip.myCurrentGRP1);
  }

  void show_ball() { enable(TIA::myBLBit, chip.myVDELBL ? chip.myDENABL : chip.myENABL); }

  TIA& chip;
  Beam beam;
};
