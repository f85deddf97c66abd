//! The `xtask` program. The rest is a library, which Cargo can begin before uplevel is fully built.

/// As in the `uplevel` program.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    xtask::main()
}
