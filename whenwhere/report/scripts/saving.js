// The files that a page saves, which a run reads from the project folder with no setting.

/** As `whenwhere sql --csv` does, it puts an apostrophe before text that a spreadsheet would run. */
function csvCell(text) {
  const isFormula = /^([\t\r]|\s*[=@+\-＝＠＋－])/.test(text);
  return `"${isFormula ? "'" : ""}${text.replaceAll('"', '""')}"`;
}

/** Saves the person's rows, and returns the file's name. The time in it keeps it from replacing another. */
function saveRows(kind, columns, rows) {
  const now = new Date().toISOString(), file = `${kind}_${now.slice(0, 19).replaceAll(":", "")}Z.csv`;
  const lines = rows.map((row) => [csvCell(diary.data.user), ...columns.map((column) => row[column] ?? ""), now]);
  const text = `\ufeff${[["user_id", ...columns, "saved_at"], ...lines].map((line) => line.join(",")).join("\r\n")}\r\n`;
  element("a", { href: URL.createObjectURL(new Blob([text], { type: "text/csv" })), download: file }).click();
  return file;
}
