// cuFFT's result is undefined for a half spectrum that no real signal has, while NumPy ignores what
// makes it so. Only the first value of each line can be at fault, and for an even length the last:
// each must be the conjugate of that in the line of the opposite frequency.
#include "common.cuh"

// Packed blocks of rows x columns lines, each the half spectrum of `length` real values.
struct Spectra {
  u64 lines, rows, columns, length;
};

// A thread takes one end of one line.
template <class T>
DEVICE void make_hermitian(T (*values)[2], Spectra spectra) {
  const u64 line = thread_in_grid() / 2, is_last = thread_in_grid() % 2;
  if (line >= spectra.lines || (is_last && spectra.length % 2)) return;
  u64 block = line;
  const u64 column = split_index(block, spectra.columns), row = split_index(block, spectra.rows);
  const u64 opposite = (block * spectra.rows + (row ? spectra.rows - row : 0)) * spectra.columns + (column ? spectra.columns - column : 0);
  if (opposite < line) return;
  const u64 last = spectra.length / 2;
  T *a = values[line * (last + 1) + is_last * last], *b = values[opposite * (last + 1) + is_last * last];
  if (a == b) {
    a[1] = 0;
    return;
  }
  const T real = a[0] / 2 + b[0] / 2, imaginary = a[1] / 2 - b[1] / 2;
  a[0] = b[0] = real, a[1] = imaginary, b[1] = -imaginary;
}

KERNEL(BLOCK) make_hermitian_f32(f32 (*values)[2], Spectra spectra) { make_hermitian(values, spectra); }
KERNEL(BLOCK) make_hermitian_f64(f64 (*values)[2], Spectra spectra) { make_hermitian(values, spectra); }
