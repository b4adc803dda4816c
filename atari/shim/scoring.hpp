// What ALE's rules for a few games remember between frames, but save wrongly or not at all.
#pragma once

#include <string>

#include "ale/emucore/Serializer.hxx"
#include "ale/games/RomUtils.hpp"
#include "ale/games/supported/Atlantis2.hpp"
#include "ale/games/supported/Hangman.hpp"
#include "ale/games/supported/MiniatureGolf.hpp"
#include "ale/games/supported/VideoCube.hpp"

namespace scoring {

using ale::stella::Serializer;

// Miniature Golf writes five counts as flags, and reads them as numbers. This puts the numbers in their places, which
// only the flag for ALE's random generator follows.
inline void complete(const ale::RomSettings& rules, std::string& saved) {
  const auto* golf = dynamic_cast<const ale::MiniatureGolfSettings*>(&rules);
  if (!golf) return;
  Serializer ending;
  ending.putInt(golf->m_levelNumber);
  ending.putInt(golf->m_levelPar);
  ending.putInt(golf->m_hits);
  ending.putInt(golf->m_leftStatus);
  ending.putInt(golf->m_hitsAtStartOfLevel);
  ending.putBool(false);
  const std::string bytes = ending.get_str();
  saved.replace(saved.size() - bytes.size(), bytes.size(), bytes);
}

// For an older snapshot, which has the flags. RAM holds the hole and either its par or the strokes so far, so the
// reward for this one hole is approximate.
inline void recover_counts(ale::MiniatureGolfSettings& golf, const ale::stella::System& system) {
  golf.m_levelNumber = ale::getDecimalScore(0xAF, &system);
  golf.m_levelPar = ale::getDecimalScore(0x88, &system);
  golf.m_leftStatus = golf.m_levelPar == 0 ? ale::getDecimalScore(0x87, &system) : 0;
  golf.m_hitsAtStartOfLevel = golf.m_leftStatus;
  golf.m_hits = 0;
}

// Sets what a snapshot lacks from the restored RAM, of which it is a copy.
inline void recover(ale::RomSettings& rules, const ale::stella::System& system) {
  if (auto* atlantis = dynamic_cast<ale::Atlantis2Settings*>(&rules)) {
    atlantis->m_lives = ale::readRam(&system, 0xF1);
  } else if (auto* hangman = dynamic_cast<ale::HangmanSettings*>(&rules)) {
    hangman->m_timerArray[0] = ale::readRam(&system, 0xF1);
  } else if (auto* cube = dynamic_cast<ale::VideoCubeSettings*>(&rules)) {
    cube->m_timerArray[0] = ale::readRam(&system, 0xDB);
  } else if (auto* golf = dynamic_cast<ale::MiniatureGolfSettings*>(&rules)) {
    const uint32_t hole = golf->m_levelNumber;
    if (hole == Serializer::TruePattern || hole == Serializer::FalsePattern) recover_counts(*golf, system);
  }
}

}  // namespace scoring
