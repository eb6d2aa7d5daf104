// Uses the fleet page as a person does, has axe judge each view, and leaves a picture of each.
const assert = require("node:assert/strict");
const { execFileSync } = require("node:child_process");
const axe = require("axe-core");
const { chromium } = require("playwright-core");

const [keyAddress, hostile, pictures, touchpaper] = process.argv.slice(2);
const bare = keyAddress.replace(/\?.*/, "");
const sizes = { wide: { width: 1360, height: 1100 }, phone: { width: 360, height: 740 } };

const run = (line) => execFileSync(touchpaper, [...line.split(" "), "--sandbox"], { encoding: "utf8", stdio: "pipe" }).trim();

async function faults(page) {
  await page.evaluate(axe.source);
  const { violations } = await page.evaluate(() => axe.run({ rules: { "target-size": { enabled: true } } }));
  return violations.map(({ id, nodes }) => `${id}: ${nodes[0].html} ${nodes[0].failureSummary}`);
}

async function lookAround(browser, size, colorScheme) {
  const page = await browser.newPage({ viewport: sizes[size], colorScheme });
  const trouble = [];
  page.on("console", (message) => message.type() === "error" && !message.text().includes("401") && trouble.push(message.text()));
  page.on("request", (request) => request.url().startsWith(new URL(bare).origin) || trouble.push(request.url()));
  const look = async (name) => {
    await page.screenshot({ path: `${pictures}/${name}-${size}-${colorScheme}.png`, fullPage: name === "fleet" });
    assert.match(await page.innerText("body"), /Azure is simulated/);
    assert(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), `${name} is too wide`);
    assert.deepEqual(await faults(page), [], `${name}, ${size}, ${colorScheme}`);
  };

  await page.goto(`${bare}?code=wrong`);
  assert.match(await page.innerText("main"), /key in that address is wrong[^]*touchpaper page/);
  await look("denied");

  await page.goto(colorScheme === "light" ? keyAddress : run("page"));
  const { entries } = await (await page.context().newCDPSession(page)).send("Page.getNavigationHistory");
  assert.deepEqual(entries.map((entry) => entry.url).slice(1), [`${bare}?denied=key`, bare]);
  assert.match(await page.innerText(".fleet tbody"), /hasty\s+failed[^]*legacy\s+\S+\s+stopped[^]*payments\s+team=payments\s+ready[^]*in \dd/);
  assert.match(await page.innerText("#attention"), /hasty install failed: DeadlineExceeded/);
  const background = await page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  assert.equal(background === "rgb(255, 255, 255)", colorScheme === "light");
  const lines = await page.$eval("#cluster-staging [data-label=Version]", (cell) => {
    const range = new Range();
    range.setStart(cell.firstChild, 0);
    range.setEnd(cell.firstChild, "kubernetes".length);
    return range.getClientRects().length;
  });
  assert.equal(lines, 1, "a long name has broken other words");
  await look("fleet");

  await page.click("#attention >> text=hasty");
  assert.match(await page.innerText("section.error"), /The install failed at bootstrap[^`]*touchpaper logs hasty[^`]*timeouts\.bootstrap/);
  assert((await page.innerText(".events")).includes(hostile));
  assert.equal(await page.locator("img").count(), 0);
  await look("failed");

  await page.click(".home");
  await page.click("#cluster-payments .name");
  const widths = await page.$$eval(".timeline rect", (bars) => bars.map((bar) => bar.getBBox().width));
  assert(Math.max(...widths) > 10 * Math.min(...widths), "the bars do not show how long the steps took");
  await look("ready");
  assert.deepEqual(trouble, []);

  await page.$eval("main", (main) => main.append(document.createElement("button")));
  assert.match((await faults(page)).join(), /button-name/, "axe does not see a planted fault");
  await page.close();
}

async function workWhileItRefreshes(browser) {
  const page = await browser.newPage({ viewport: { width: 1360, height: 500 } });
  const names = () => page.locator(".fleet tbody th a.name").allInnerTexts();
  await page.goto(run("page"));
  await page.fill("[name=q]", "team");
  await page.click("summary");
  await page.focus("#cluster-staging .name");
  await page.$eval("#cluster-payments [data-label=Region]", (cell) => getSelection().selectAllChildren(cell));
  run("up examples/dcos/cluster.yaml --name added");
  run("destroy legacy --yes");
  await page.waitForSelector("#cluster-legacy", { state: "detached" });
  assert.match(await page.innerText("#cluster-added"), /ready/);
  assert.equal(await page.evaluate(() => getSelection().toString().trim()), "centralus");
  assert.equal(await page.inputValue("[name=q]"), "team");
  assert.equal(await page.locator("details[open]").count(), 1);
  await page.keyboard.press("Enter");
  await page.waitForURL(/cluster=staging/);

  await page.click(".home");
  await page.fill("[name=q]", "team");
  await page.keyboard.press("Enter");
  await page.waitForURL(/q=team/);
  assert.deepEqual(await names(), ["added", "payments", "staging"]);
  await page.click("thead >> text=Name");
  assert.deepEqual(await names(), ["staging", "payments", "added"]);

  await page.hover("#cluster-payments .name");
  await page.mouse.down();
  await page.waitForResponse((reply) => reply.request().resourceType() === "fetch");
  await page.waitForTimeout(200);
  await page.mouse.up();
  await page.waitForURL(/cluster=payments/);

  await page.route("**/fleet*", () => {});
  await page.mouse.wheel(0, 5000);
  const warning = page.locator("#stale", { hasText: "Cannot refresh" });
  await warning.waitFor();
  assert.equal((await warning.boundingBox()).y, 0, "the warning has scrolled out of view");
  await page.unroute("**/fleet*");
  await warning.waitFor({ state: "detached" });

  run("sandbox advance 2h");
  await page.waitForSelector("text=Your access has expired");
}

(async () => {
  const executablePath = execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
  const args = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"];
  const browser = await chromium.launch({ executablePath, args });
  try {
    for (const size of Object.keys(sizes)) {
      for (const scheme of ["light", "dark"]) await lookAround(browser, size, scheme);
    }
    await workWhileItRefreshes(browser);
  } finally {
    await browser.close();
  }
})();
