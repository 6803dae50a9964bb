// Text from the server enters the page only through textContent, so it cannot inject markup.
const STATES = ["queued", "running", "done", "failed", "cancelled"];
const RATE_SAMPLES = 10;
const HISTORY_SAMPLES = 120;

const byId = (id) => document.getElementById(id);
const samples = [];
let shownJobs = "";

function element(tag, text, className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

async function ask(target, method = "GET") {
  const token = sessionStorage.getItem("token");
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const answer = await fetch(target, { method, headers });
  if (!answer.ok) {
    throw Object.assign(new Error((await answer.json()).error), { status: answer.status });
  }
  return answer;
}

function readMetrics(text) {
  const lines = text.matchAll(/^millrace_(.*) (\S+)$/gm);
  return new Map([...lines].map(([, name, value]) => [name, Number(value)]));
}

function sizeText(bytes) {
  const mib = bytes / 2 ** 20;
  return mib < 1024 ? `${Math.round(mib)} MiB` : `${(mib / 1024).toFixed(1)} GiB`;
}

function showCounts(metrics) {
  const counts = STATES.map((state) => {
    const pair = document.createElement("div");
    const count = metrics.get(`jobs{state="${state}"}`);
    pair.append(element("dt", state), element("dd", count.toLocaleString(), count ? state : ""));
    return pair;
  });
  byId("counts").replaceChildren(...counts);
}

function megapixelRate(from, to) {
  return Math.max(0, to.pixels - from.pixels) / Math.max(1, to.ms - from.ms) / 1000;
}

function showThroughput(metrics) {
  samples.push({ ms: performance.now(), pixels: metrics.get("pixels_total") });
  samples.splice(0, samples.length - HISTORY_SAMPLES - 1);
  const recent = samples.slice(-RATE_SAMPLES - 1);
  byId("rate").textContent = megapixelRate(recent[0], recent.at(-1)).toFixed(1);
  const rates = samples.slice(1).map((sample, index) => megapixelRate(samples[index], sample));
  const top = Math.max(1, ...rates);
  const first = HISTORY_SAMPLES - rates.length + 1;
  const points = rates.map((rate, index) => `${first + index},${40 - (40 * rate) / top}`);
  byId("history").setAttribute("points", points.join(" "));
}

function showMemory(metrics) {
  for (const pool of ["device", "host"]) {
    const bytes = (name) => metrics.get(`memory_${name}_bytes{pool="${pool}"}`) ?? 0;
    const held = Math.min(bytes("granted") + bytes("kept"), bytes("budget"));
    byId(`${pool}-memory`).textContent = `${sizeText(held)} of ${sizeText(bytes("budget"))}`;
    byId(`${pool}-meter`).value = held / bytes("budget");
  }
  const of = (name) => `${name} ${sizeText(metrics.get(`resident_bytes{process="${name}"}`))}`;
  byId("resident").textContent = `Resident: ${of("worker")}, ${of("server")}`;
}

function jobCell(job) {
  const preset = job.preset ? `${job.preset}: ` : "";
  const input = job.input ? `${job.input} → ` : "";
  const more = job.items > 1 ? `, and ${(job.items - 1).toLocaleString()} more` : "";
  const cell = element("td", preset + input + job.output + more, "job");
  if (job.error) {
    cell.append(element("p", job.error, "failed"));
  }
  return cell;
}

function cancelCell(job) {
  const cell = element("td", "");
  if (!job.ended) {
    const cancel = () => ask(`v1/jobs/${job.id}`, "DELETE").finally(refresh);
    cell.append(Object.assign(element("button", "Cancel"), { onclick: cancel }));
  }
  return cell;
}

function jobRow(job) {
  const seconds = (new Date(job.ended) - new Date(job.started)) / 1000;
  const row = document.createElement("tr");
  row.append(
    Object.assign(element("td", job.id.slice(0, 8), "id"), { title: job.id }),
    element("td", "", job.state),
    jobCell(job),
    element("td", new Date(job.created).toLocaleString()),
    element("td", job.started && job.ended ? `${seconds.toFixed(2)} s` : ""),
    cancelCell(job),
  );
  return row;
}

async function showJobs() {
  const list = async (state) => (await (await ask(`v1/jobs?limit=50&state=${state}`)).json()).jobs;
  const state = byId("state").value;
  const lists = await Promise.all((state ? [state] : ["running", ""]).map(list));
  const jobs = [...new Map(lists.flat().map((job) => [job.id, job])).values()];
  // Keep the rows if only their progress has changed: new rows would lose clicks and selections.
  const shown = JSON.stringify(jobs.map((job) => [job.id, job.state]));
  if (shown !== shownJobs) {
    shownJobs = shown;
    byId("jobs").replaceChildren(...jobs.map(jobRow));
    byId("empty").hidden = jobs.length > 0;
  }
  jobs.forEach((job, index) => {
    const share = job.state === "running" ? ` ${Math.floor(100 * job.progress)}%` : "";
    byId("jobs").rows[index].cells[1].textContent = job.state + share;
  });
}

function showNotice(text) {
  Object.assign(byId("notice"), { textContent: text, hidden: !text });
}

async function refresh() {
  try {
    const text = await (await ask("metrics")).text();
    const metrics = readMetrics(text);
    byId("device").textContent = JSON.parse(text.match(/^millrace_info.*device=(".*")/m)[1]);
    showCounts(metrics);
    showThroughput(metrics);
    showMemory(metrics);
    await showJobs();
    showNotice(metrics.get("worker_up") ? "" : "No worker is ready.");
    byId("login").hidden = true;
    byId("main").hidden = false;
  } catch (error) {
    const needsToken = error.status === 401;
    byId("login").hidden = !needsToken;
    if (needsToken) {
      showNotice(sessionStorage.getItem("token") ? "That is not the server's token." : "");
    } else {
      showNotice(`The server does not answer: ${error.message}`);
    }
  }
}

byId("state").append(...STATES.map((state) => element("option", state)));
byId("state").onchange = refresh;
byId("login").onsubmit = (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", byId("token").value.trim());
  refresh();
};
for (;;) {
  await refresh();
  await new Promise((resume) => setTimeout(resume, 1000));
}
