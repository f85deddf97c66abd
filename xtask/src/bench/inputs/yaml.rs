//! YAML as `oc` writes it, which serde_yaml does not: times are quoted, and long lines are folded.

use serde_json::Value;

const WIDTH: usize = 80;

fn new_line(out: &mut String, indent: usize) {
    out.push('\n');
    out.push_str(&" ".repeat(indent));
}

/// Whether it would be read as something other than text, if it had no quotes.
fn is_ambiguous(text: &str) -> bool {
    let is_time = text.len() == 20 && text.ends_with('Z');
    is_time
        || matches!(text, "" | "true" | "false" | "True" | "False")
        || text.parse::<f64>().is_ok()
}

fn string(out: &mut String, text: &str, indent: usize) {
    if is_ambiguous(text) {
        return out.push_str(&format!("\"{text}\""));
    }
    if text.contains('\n') {
        out.push_str(if text.ends_with('\n') { "|" } else { "|-" });
        return text.lines().for_each(|line| {
            new_line(out, indent);
            out.push_str(line);
        });
    }
    let quoted;
    let mut text = text;
    if text.starts_with(['{', '[', '*', '"', '\'']) || text.contains(": ") {
        quoted = format!("'{}'", text.replace('\'', "''"));
        text = &quoted;
    }
    for (index, word) in text.split(' ').enumerate() {
        if index > 0 && out.len() - out.rfind('\n').unwrap_or(0) > WIDTH {
            new_line(out, indent);
        } else if index > 0 {
            out.push(' ');
        }
        out.push_str(word);
    }
}

/// Writes a value where the cursor is. Any further lines begin at `indent`.
pub fn write(out: &mut String, value: &Value, indent: usize) {
    match value {
        Value::Object(fields) if !fields.is_empty() => {
            for (index, (key, value)) in fields.iter().enumerate() {
                if index > 0 {
                    new_line(out, indent);
                }
                out.push_str(key);
                out.push(':');
                let inner = if value.is_array() { indent } else { indent + 2 };
                match value {
                    Value::Object(fields) if !fields.is_empty() => new_line(out, inner),
                    Value::Array(items) if !items.is_empty() => new_line(out, inner),
                    _ => out.push(' '),
                }
                write(out, value, inner);
            }
        }
        Value::Array(items) if !items.is_empty() => {
            for (index, item) in items.iter().enumerate() {
                if index > 0 {
                    new_line(out, indent);
                }
                out.push_str("- ");
                write(out, item, indent + 2);
            }
        }
        Value::String(text) => string(out, text, indent),
        other => out.push_str(&other.to_string()),
    }
}
