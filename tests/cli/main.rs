//! Runs the built `warpline` command as a user would.

mod bad_inputs;
mod bands;
mod boxcount;
mod completions;
mod convolve;
mod devices;
mod fft;
mod files;
mod gradients;
mod mandelbrot;
mod market;
mod matmul;
mod median;
mod npy;
mod npz;
mod obj;
mod outputs;
mod pictures;
mod ply;
mod rotate;
mod support;
mod tiff;
mod tile_sets;
mod twist;
mod wfc;
mod written_pictures;
