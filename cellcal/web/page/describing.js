// The first steps: choose a kit, and describe the cell.

import { element } from "viewer.js";
import { field, inTurn, labelOf, showMistakes } from "./forms.js";
import { Refusal, draft, get, post, postAsTab } from "./server.js";
import {
  button, capitalised, findings, goTo, note, paragraph, primary, row, section, subheading, warnings,
} from "./widgets.js";

const KIT_QUESTION = "Which kit is nearest to your cell?";
const NEW_KEEP_OUT = { min_mm: [200, 400, 0], max_mm: [400, 550, 200] };
const ADDRESS = /(^robot\.host|\.device|^probe\.(port|input))$/;
const answers = draft("answers", { [KIT_QUESTION]: "gripper" });
const unstored = draft("edits", {});
const rewritten = draft("text", null);

/** Ask the questions that these answers lead to, and draw the cell that they describe. */
async function answered(page) {
  const form = await post("questions", { answers: answers.value });
  page.show(form.view);
  return form;
}

function answer(question, value) {
  answers.value = { ...answers.value, [question]: value };
}

export async function kit(page) {
  const { cell } = page;
  if (cell.exists) {
    await page.showCell();
    const text = `This folder holds a cell already: ${cell.folder}. For another kit, run cellcal ui in an empty folder.`;
    return { title: "Choose a kit", body: paragraph(text) };
  }
  const [question] = (await answered(page)).fields;
  const choice = field(question, "Kit", undefined, (name) => {
    answers.value = { [question.key]: name };
    return answered(page);
  });
  const faults = { key: "fault", value: "none", options: { none: "", ...cell.faults } };
  const chosen = (from) => from.querySelector("select").value;
  const faultChoice = field(faults, "A fault to find", undefined, () => {});
  const simulate = () => {
    const fault = chosen(faultChoice);
    return page.start("simulate", { kit: chosen(choice), faults: fault === "none" ? [] : [fault] });
  };
  return {
    title: "Choose a kit",
    body: [
      paragraph("Pick the equipment that is nearest to yours. You correct its sizes in the next step."),
      choice,
      subheading("No robot at hand?"),
      paragraph("A simulated cell goes through every step with no hardware. A simulated person teaches it, moves the board and jogs."),
      faultChoice,
      row(button("Try it with a simulated cell", simulate)),
      findings(cell.results.simulate?.findings ?? []),
      note(`The cell's files go into ${cell.folder}.`),
    ],
  };
}

async function interview(page) {
  const [form, doubts] = [element("div"), element("div")];
  const create = primary("Create the cell", () => page.start("create", { answers: answers.value }));
  let asked;
  const update = inTurn(async (changed) => {
    const { fields, mistakes, doubts: texts } = await answered(page);
    // A choice may change the questions that follow, and their defaults.
    if (!asked || Object.keys(changed?.options ?? {}).length) {
      asked = fields.slice(1).map((each) => {
        const made = field(each, each.key, answers.value[each.key], (value) => {
          answer(each.key, value);
          return update(each);
        });
        made.classList.add("wide");
        return made;
      });
      form.replaceChildren(...asked);
      asked.find((each) => each.dataset.key === changed?.key)?.querySelector("select").focus();
    }
    showMistakes(form, mistakes);
    doubts.replaceChildren(warnings(texts));
    create.disabled = Object.keys(mistakes).length + texts.length > 0;
  });
  await update();
  return {
    title: "Describe the cell",
    body: [
      paragraph("Measure with a ruler, and check that the drawing looks like your cell. You point at the table and the stations later, with the arm."),
      findings(page.cell.results.create?.findings ?? []), doubts, form,
    ],
    actions: [create],
  };
}

/** Fields of cell.toml, and a function that stores changes once they agree with each other. */
function editor(page, stored) {
  const [form, doubts] = [element("div"), element("div", {}, warnings(stored.doubts))];
  const store = inTurn(async (values) => {
    unstored.value = { ...unstored.value, ...values };
    const edited = await postAsTab("edit", { values: unstored.value });
    showMistakes(form, edited.mistakes);
    if (!edited.view) return;
    unstored.value = {};
    doubts.replaceChildren(warnings(edited.doubts));
    page.show(edited.view);
    await page.refreshCell();
  });
  const fieldOf = (each, label) =>
    field(each, label, unstored.value[each.key], (value) =>
      store({ [each.key]: value === "" && ADDRESS.test(each.key) ? null : value }),
    );
  const checkDraft = () => Object.keys(unstored.value).length && page.live.in_control && store({});
  return { form, doubts, fieldOf, checkDraft };
}

/** The fields that say where each device is. */
export function addresses(page, stored) {
  const { form, doubts, fieldOf } = editor(page, stored);
  const fields = stored.fields.filter(({ key }) => ADDRESS.test(key));
  form.append(...fields.map((each) => fieldOf(each, labelOf(each.key.split(".")))));
  return [form, doubts];
}

/** A section's name in cell.toml, and the rest of a key. */
function split(key) {
  const parts = key.split(".");
  const depth = parts.length > 1 ? 1 + ["tools", "cameras"].includes(parts[0]) : 0;
  return [parts.slice(0, depth).join(": ") || "general", parts.slice(depth)];
}

function keepOutButtons(page) {
  const count = page.cell.keep_outs;
  const change = async (values) => {
    const { mistakes } = await postAsTab("edit", { values });
    if (Object.keys(mistakes).length) throw new Refusal(Object.values(mistakes).join(" "));
    unstored.value = {};
    await page.reload("workspace");
  };
  const add = count ? { [`workspace.keep_out.${count}`]: NEW_KEEP_OUT } : { "workspace.keep_out": [NEW_KEEP_OUT] };
  const remove = { [`workspace.keep_out.${count - 1}`]: null };
  return row(
    button("Add a keep-out box", () => change(add)),
    count > 0 && button(`Remove box ${count}`, () => change(remove)),
  );
}

function asText(page, stored) {
  const begun = rewritten.value ?? { text: stored.text, replaces: stored.text };
  const area = element("textarea", { value: begun.text, spellcheck: false, ariaLabel: "cell.toml" });
  area.oninput = () => (rewritten.value = { ...begun, text: area.value });
  const mistakes = element("div", { role: "alert" }, warnings(stored.doubts));
  const leave = () => {
    rewritten.value = null;
    goTo("describe");
    return page.reload();
  };
  const save = async () => {
    const { mistakes: found } = await postAsTab("rewrite", { ...begun, text: area.value });
    if (found.text) return mistakes.replaceChildren(findings([{ severity: "error", message: found.text }]));
    unstored.value = {};
    return leave();
  };
  return {
    title: "cell.toml",
    body: [mistakes, area],
    actions: [button("Discard changes", leave), primary("Save", save)],
  };
}

export async function describe(page, part) {
  if (!page.cell.exists) return interview(page);
  const stored = await get("settings");
  page.show(stored.view);
  if (part === "text" || !stored.fields.length) return asText(page, stored);
  const { form, doubts, fieldOf, checkDraft } = editor(page, stored);
  for (const [name, fields] of Map.groupBy(stored.fields, ({ key }) => split(key)[0])) {
    const isOpen = part ? name === part : name.startsWith("tools");
    const own = fields.map((each) => fieldOf(each, labelOf(split(each.key)[1])));
    form.append(section(capitalised(name), isOpen, own, name === "workspace" && keepOutButtons(page)));
  }
  await checkDraft();
  return {
    title: "Describe the cell",
    body: [
      paragraph("Every path is checked against these sizes. Each change is drawn, and stored in cell.toml."),
      findings(page.cell.results.create?.findings ?? []), doubts, form,
    ],
    actions: [button("Edit as text", () => goTo("describe/text"))],
  };
}
