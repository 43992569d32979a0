// The command line, timing and data that the peers written in CUDA C++ share.
#pragma once

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <set>
#include <string>
#include <vector>

class Harness {
 public:
  Harness(int argc, char** argv) {
    for (int at = 1; at < argc; at += 2) {
      const std::string option = argv[at];
      if (at + 1 == argc || (option != "--json" && option != "--work")) {
        fprintf(stderr, "Usage: %s [--json FILE] [--work NAME]...\n", argv[0]);
        exit(2);
      }
      if (option == "--json") json_path = argv[at + 1];
      else chosen_works.insert(argv[at + 1]);
    }
  }

  // Records the median of CUDA-event timings. `call` returns a status, 0 on success.
  template <class Call>
  void row(const std::string& work, const std::string& peer, Call call) {
    if (!chosen_works.empty() && !chosen_works.count(work)) return;
    cudaEvent_t start, stop;
    cudaEventCreate(&start);
    cudaEventCreate(&stop);
    std::vector<float> times(9);
    for (float& ms : times) {
      cudaEventRecord(start);
      int status = call();
      cudaEventRecord(stop);
      if (status == 0) status = cudaEventSynchronize(stop);
      if (status != 0) {
        printf("%-44s %-26s failed: %d\n", work.c_str(), peer.c_str(), status);
        has_failed = true;
        return;
      }
      cudaEventElapsedTime(&ms, start, stop);
    }
    std::sort(times.begin(), times.end());
    const float median = times[times.size() / 2];
    printf("%-44s %-26s %10.4f ms\n", work.c_str(), peer.c_str(), median);
    json += json.empty() ? "" : ",\n";
    json += "{\"work\": \"" + work + "\", \"peer\": \"" + peer + "\", \"ms\": " + std::to_string(median) + "}";
  }

  // Writes the times, and returns the program's status.
  int finish() const {
    if (!json_path) return has_failed;
    FILE* out = fopen(json_path, "w");
    if (!out) {
      perror(json_path);
      return 1;
    }
    fprintf(out, "[%s]\n", json.c_str());
    return fclose(out) != 0 || has_failed;
  }

 private:
  const char* json_path = nullptr;
  std::set<std::string> chosen_works;
  std::string json;
  bool has_failed = false;
};

template <class T>
T* on_card(size_t count) {
  T* values;
  if (const cudaError_t status = cudaMalloc(&values, count * sizeof(T))) {
    fprintf(stderr, "cannot allocate: %s\n", cudaGetErrorString(status));
    exit(1);
  }
  return values;
}

// Each value is SplitMix64 of its index.
template <class T>
__global__ void fill_randomly(T* values, size_t count, float limit) {
  const size_t at = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
  unsigned long long bits = (at + 1) * 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  if (at < count) values[at] = T(float(bits >> 40) / (1 << 24) * limit);
}

// Uniform values from 0 up to `limit`. They are drawn on the card, as the host would take seconds.
template <class T>
T* random_on_card(size_t count, float limit) {
  T* values = on_card<T>(count);
  fill_randomly<<<(count + 255) / 256, 256>>>(values, count, limit);
  if (const cudaError_t status = cudaGetLastError()) {
    fprintf(stderr, "cannot draw the data: %s\n", cudaGetErrorString(status));
    exit(1);
  }
  return values;
}
