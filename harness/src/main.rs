/// Judging is mostly the making and dropping of small JSON values, at which the system's is slow.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    uplevel::main(std::env::args_os())
}
