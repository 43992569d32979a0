// NVRTC 11 declares these, but defines them nowhere.
#if __CUDACC_VER_MAJOR__ < 12
inline __device__ double pow(double x, int n) { return pow(x, double(n)); }
inline __device__ float pow(float x, int n) { return powf(x, float(n)); }
#endif
