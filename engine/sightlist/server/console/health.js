// Whether each camera is up, and whether it is of any use; and the receivers.
import { get, news } from "./api.js";
import { count, empty, figures, fill, h, number, table, tag, when } from "./ui.js";

const TELLING_TRACKS = 10;
const EXAMPLE = "streams:\n  - name: front-door\n    url: rtsp://front-door.example/stream1";

export const noCameras = () =>
  empty("live", "No cameras yet", h("p", "List them in streams.yaml. Changes to it are taken up while Sightlist runs."),
    h("pre", EXAMPLE), h("pre", "sightlist serve --config streams.yaml"));

export function stateTag({ state, overloaded, lossy }) {
  if (state === "running" && (overloaded || lossy)) return tag(overloaded ? "overloaded" : "damaged video", "warn");
  return tag(state, { running: "good", down: "bad", failed: "bad", misconfigured: "bad" }[state]);
}

export async function health(page, _, signal) {
  async function draw(status) {
    const cameras = await get("cameras");
    const receivers = status.receivers.map((r) => [r.name, tag(r.error ? "failing" : "ok", r.error ? "bad" : "good"), number(r.waiting), number(r.delivered), r.error]);
    const totals = [
      ["Cameras up", `${status.running} of ${status.cameras}`],
      ["False alerts to expect", `${number(status.false_alerts_a_day)} a day`, h("p.soft", "at the present traffic")],
      ["Hits to review", number(status.to_review)],
      ["Messages waiting", number(status.receivers.reduce((sum, r) => sum + r.waiting, 0))],
    ];
    fill(
      page,
      h("h1", "Health"),
      cameras.length ? [h(".card", figures(totals)), h(".grid", cameras.map(card))] : noCameras(),
      h("h2", "Receivers"),
      receivers.length
        ? h(".card.scroll", table(["Name", "State", "Waiting", "~Delivered", "Problem"], receivers))
        : h("p.soft", "None. Add webhooks or MQTT brokers under “receivers” in streams.yaml."),
    );
  }
  await draw(await get("status"));
  news.addEventListener("status", ({ detail }) => draw(detail), { signal });
}

function card(camera) {
  const { health } = camera;
  const share = (part, whole) => `${Math.round((100 * part) / (whole || 1))}%`;
  const video = camera.codec && `${camera.codec}, ${camera.width}×${camera.height}`;
  return h(
    ".card.stack",
    h("header", h("", h("h3", camera.name), h("p.soft.small", [camera.address, video, camera.node && `on ${camera.node}`].filter(Boolean).join(" · "))), stateTag(camera)),
    camera.error && h(".notice.bad", camera.error),
    advice(camera),
    health
      ? figures([
          ["Face width", `${health.face_px[1]} px`, h("p.soft", `most from ${health.face_px[0]} to ${health.face_px[2]}`)],
          ["Too poor to judge", share(health.poor_share, 1), h("p.soft", `of the last ${count(health.tracks, "face")}`)],
          ["False alerts a day", number(health.false_alerts_a_day), h("p.soft", `expected at ${count(health.tracks_an_hour, "face")} an hour`)],
        ])
      : h("p.soft", `No face has come and gone yet. If people do pass, theirs are far under ${camera.min_face} px wide, or turned away.`),
    camera.observed_false_alerts && renderRejections(camera.observed_false_alerts, health),
    figures([
      ["Frames dropped", share(camera.dropped, camera.dropped + camera.analysed)],
      ["Reconnects", number(camera.reconnects)],
      ["Hits", number(camera.hits)],
    ]),
  );
}

function renderRejections({ since, track_count, expected_count, rejected_count, pending_count, rate, is_over_rate }, health) {
  const formatBounds = (scale) => `${number(scale * rate.low)} to ${number(scale * rate.high)}`;
  const tracksPerDay = 24 * (health?.tracks_an_hour ?? 0);
  const period = `in ${count(track_count, "face")} since ${when(since, "short")}`;
  return [
    is_over_rate && h(".notice.bad", "Reviewers reject clearly more hits here than the false-alert rate allows."),
    figures([
      ["Rejected", number(rejected_count), h("p.soft", `${number(expected_count)} expected ${period}`)],
      ["Per 1,000 faces", number(1000 * rate.value), h("p.soft", `95%: ${formatBounds(1000)}`)],
      ...(tracksPerDay ? [["Rejected a day", number(tracksPerDay * rate.value), h("p.soft", `95%: ${formatBounds(tracksPerDay)}`)]] : []),
    ]),
    pending_count > 0 && h("p.soft.small", `The upper bounds count ${count(pending_count, "unreviewed hit")} as false.`),
  ];
}

function advice({ health, min_face }) {
  if (!health || health.tracks < TELLING_TRACKS || health.poor_share < 0.4) return null;
  const cure = health.face_px[1] < 1.3 * min_face
    ? "They are too small: zoom in, move the camera closer, or use its main stream."
    : "They are large enough, so look at the angle, the focus and the light.";
  return h(".notice.warn", `Many faces here cannot be judged. ${cure}`);
}
