// NVRTC has what a kernel can use of this header already.
