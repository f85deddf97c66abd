//! What a person meets just after installing.

use rstest::rstest;

use crate::support::{Home, home};

#[rstest]
fn the_shell_completes_commands_and_flags(home: Home) {
    home.run("--version").exits(0).says(concat!("uplevel ", env!("CARGO_PKG_VERSION")));
    home.write("completions", home.run("completions bash").exits(0).output);
    let script = "source completions; COMP_WORDS=(uplevel e2e --sha); COMP_CWORD=2; _uplevel uplevel --sha e2e; echo $COMPREPLY";
    assert_eq!(duct::cmd!("bash", "-c", script).dir(home.path("")).read().unwrap(), "--shard");
}

#[rstest]
fn doctor_says_what_is_lacking(home: Home) {
    let bare = |arguments| {
        home.spawn(&home.command(arguments).env("PATH", "").env("UPLEVEL_BINARIES", "tmp")).finish()
    };
    bare("doctor")
        .exits(0)
        .says("kind is not on the PATH")
        .says("docker is not on the PATH")
        .says("pass --kubeconfig FILE");
    bare("doctor sandbox").exits(3).says("lacks etcd");
}

/// `script` gives it a terminal.
#[rstest]
fn no_color_is_obeyed(home: Home, #[values("doctor kubeconfig", "--help")] arguments: &str) {
    let coloured = |no_color: &[(&str, &str)]| {
        let line = format!("'{}' {arguments}", env!("CARGO_BIN_EXE_uplevel"));
        let environment = [&[("TERM", "xterm"), ("PATH", "/usr/bin:/bin")], no_color].concat();
        home.spawn(&duct::cmd!("script", "-qc", line, "/dev/null").full_env(environment))
            .finish()
            .output
            .contains('\x1b')
    };
    assert!(coloured(&[]) && !coloured(&[("NO_COLOR", "1")]));
}
