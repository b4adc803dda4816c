// A scanline, in the video chip's clocks: a blank, and then a pixel for each clock.
#pragma once

constexpr int kClocksPerLine = 228;
constexpr int kBlankClocks = 68;
constexpr int kPixelsPerLine = kClocksPerLine - kBlankClocks;
