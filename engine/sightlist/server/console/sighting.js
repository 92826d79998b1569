// One hit beside the enrolment photo.
import { url } from "./api.js";
import { face, figures, h, tag, when } from "./ui.js";

export const snapshot = (hit) => (hit.snapshot ? face(url(`hits/${hit.id}/snapshot`), "The face that was seen") : h(".face"));
export const portrait = (id) =>
  id ? Object.assign(face(url(`people/${id}/portrait`)), { onerror: ({ target }) => target.replaceWith(h(".face")) }) : h(".face");
export const verdictTag = ({ review }) => tag(review, { confirmed: "good", rejected: "bad" }[review]);

export function heading(name, person) {
  return h(
    "header",
    h("", h("h2", person ? h("a", { href: `#people/${person.id}` }, name) : name), h("p.soft", person?.reason)),
    person && tag(person.list),
  );
}

export function comparison(hit, actions) {
  const share = (value) => `${100 * Math.min(Math.max(value, 0), 1)}%`;
  const stayed = Math.round(hit.last_offset - hit.offset);
  return h(
    ".comparison",
    h(
      ".stack",
      h(
        ".pair",
        h("figure", snapshot(hit), h("figcaption", hit.snapshot ? "Seen" : "Erased after the rejection")),
        h("figure", portrait(hit.person_id), h("figcaption", hit.person_id ? "Enrolled" : "Listed for one run: no photo")),
      ),
      actions,
    ),
    h(
      ".stack",
      figures([
        ["Score", hit.score.toFixed(2)],
        ["Threshold", hit.threshold.toFixed(2)],
      ]),
      h(".gauge", h("i", { style: { width: share(hit.score) } }), h("b", { style: { left: share(hit.threshold) } })),
      h("p.soft.small", "A score is a likeness, not a probability. Judge by the faces."),
      figures([
        ["Camera", hit.stream],
        ["Time", when(hit.time)],
        ["In view", stayed < 120 ? `${stayed} s` : `${Math.round(stayed / 60)} min`],
        ["Best score", hit.best_score.toFixed(2)],
      ]),
      hit.snapshot && hit.review === "rejected" && h(".notice.warn", "The images are erased 10 minutes after the rejection."),
      hit.poster && h(".notice.warn", "This face never moved. It is likely a poster or a screen."),
      hit.link && h("a", { href: hit.link, target: "_blank", rel: "noreferrer" }, "Open in the recorder"),
    ),
  );
}

export const scene = (hit) =>
  hit.scene && h("figure", h("img.scene", { src: url(`hits/${hit.id}/scene`), alt: "" }), h("figcaption", "The scene, blurred except for this face"));
