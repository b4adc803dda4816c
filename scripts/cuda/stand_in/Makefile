# Builds the stand-in into the folder OUT. A change to how kernels are compiled discards those that were.
CXXFLAGS = -std=c++20 -O2 -Wall -Wextra -Werror
HEADERS = $(wildcard *.h)
LIBRARY = $(CXX) $(CXXFLAGS) -fPIC -shared -Wl,-soname,$(@F) $(filter %.cpp,$^) -o $@

all: $(OUT)/libcuda.so $(OUT)/libnvrtc.so $(OUT)/misuse $(OUT)/compile-kernel

$(OUT)/libcuda.so: driver.cpp grid.cpp memory.cpp streams.cpp transfers.cpp $(HEADERS)
	$(LIBRARY)

$(OUT)/libnvrtc.so: nvrtc.cpp $(HEADERS)
	$(LIBRARY) -DSTAND_IN_FOLDER='"$(OUT)"'

$(OUT)/misuse: misuse.cpp $(OUT)/libcuda.so $(OUT)/libnvrtc.so
	$(CXX) $(CXXFLAGS) $^ -o $@

# CubeCL wants the toolkit's folder `include` to exist.
$(OUT)/compile-kernel: compile-kernel device.h interface.h nvrtc.cpp
	rm -rf $(OUT)/kernels
	mkdir -p $(OUT)/kernels $(OUT)/include
	cp compile-kernel device.h interface.h $(OUT)
