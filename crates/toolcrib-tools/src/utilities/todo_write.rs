use serde_json::{Map, Value, json};
use toolcrib_core::{ErrorCode, Result, Session, Todo, TodoStatus, Tool, arguments};

arguments! {
    /// Replace your todo list, to plan and track a task of several steps.
    pub struct TodoWrite for "todo_write" {
        optional {
            /// The whole list. Omit to see it
            todos: Option<Vec<Todo>>,
        }
    }
}

pub(super) fn tool() -> Tool {
    let todos = json!([{"content": "Reproduce the bug", "status": "in_progress"}, {"content": "Fix it"}]);
    Tool::typed(run).in_order().rewrite(accept_other_shapes).example(json!({"todos": todos})).into()
}

/// Takes entries as other todo tools have them: plain text, `title` and `done`, and fields that we have no use for.
fn accept_other_shapes(given: &mut Map<String, Value>) -> Result<()> {
    let Some(todos) = given.get_mut("todos") else { return Ok(()) };
    if let Some(parsed) = todos.as_str().and_then(|text| serde_json::from_str(text).ok()) {
        *todos = parsed;
    }
    match todos {
        Value::Array(entries) => entries.iter_mut().for_each(reshape),
        Value::Object(_) => reshape(todos),
        _ => {}
    }
    Ok(())
}

fn reshape(entry: &mut Value) {
    if entry.is_string() {
        *entry = json!({"content": entry.take()});
    }
    let Some(fields) = entry.as_object_mut() else { return };
    fields.retain(|name, value| !value.is_null() && !["id", "priority", "activeForm"].contains(&name.as_str()));
    if !fields.contains_key("content")
        && let Some(title) = fields.shift_remove("title")
    {
        fields.insert("content".into(), title);
    }
    if fields.shift_remove("done").is_some_and(|done| done == true || done == "true" || done == 1) {
        fields.entry("status").or_insert("completed".into());
    }
    if let Some(Value::String(status)) = fields.get_mut("status") {
        *status = if status == "done" { "completed".into() } else { status.replace(['-', ' '], "_") };
    }
}

async fn run(args: TodoWrite, session: Session) -> Result<String> {
    let Some(todos) = args.todos else { return Ok(show(&session.todos())) };
    if let Some(index) = todos.iter().position(|todo| todo.content.trim().is_empty()) {
        return Err(ErrorCode::BadArguments.with(format!("`todos[{index}].content` is empty; the list is unchanged")));
    }
    let shown = show(&todos);
    session.set_todos(todos);
    Ok(shown)
}

fn show(todos: &[Todo]) -> String {
    if todos.is_empty() {
        return "The todo list is empty.".into();
    }
    let completed = todos.iter().filter(|todo| todo.status == TodoStatus::Completed).count();
    let entries = todos.iter().map(|todo| {
        let mark = match todo.status {
            TodoStatus::Completed => 'x',
            TodoStatus::InProgress => '>',
            _ => ' ',
        };
        format!("\n[{mark}] {}", todo.content.trim().replace('\n', "\n    "))
    });
    format!("{completed} of {} completed{}", todos.len(), entries.collect::<String>())
}
