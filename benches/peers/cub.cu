// Times CUB on counting and sorting.
// nvcc -O2 -std=c++17 -arch=native cub.cu -o cub && ./cub [--json FILE] [--work NAME]...
#include <cub/device/device_histogram.cuh>
#include <cub/device/device_radix_sort.cuh>

#include "harness.cuh"

int main(int argc, char** argv) {
  Harness harness(argc, argv);
  const int count = 1 << 26, byte_count = 1 << 28;
  unsigned char *random = random_on_card<unsigned char>(byte_count, 256), *flat = on_card<unsigned char>(byte_count);
  cudaMemset(flat, 7, byte_count);
  float *floats = random_on_card<float>(count, 1), *sorted = on_card<float>(count);
  int* counts = on_card<int>(256);
  size_t scratch_bytes = 1 << 30;
  void* scratch = on_card<char>(scratch_bytes);

  harness.row("bincount random 2^28 uint8", "CUB", [&] {
    return cub::DeviceHistogram::HistogramEven(scratch, scratch_bytes, random, counts, 257, 0, 256, byte_count);
  });
  harness.row("bincount flat 2^28 uint8", "CUB", [&] {
    return cub::DeviceHistogram::HistogramEven(scratch, scratch_bytes, flat, counts, 257, 0, 256, byte_count);
  });
  harness.row("histogram 2^26 float32", "CUB", [&] {
    return cub::DeviceHistogram::HistogramEven(scratch, scratch_bytes, floats, counts, 257, 0.f, 1.f, count);
  });
  harness.row("sort 2^26 float32", "CUB", [&] {
    return cub::DeviceRadixSort::SortKeys(scratch, scratch_bytes, floats, sorted, count);
  });
  return harness.finish();
}
