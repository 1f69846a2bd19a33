//! Checks the declarations of the built-in functions, and writes the reference pages from them.

mod coverage;
mod declarations;
mod pages;
