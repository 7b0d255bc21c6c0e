"use strict";
// One track plays at a time and all share one position, so switching compares the same moment.
const all = (selector) => [...document.querySelectorAll(selector)];
const sounds = all("audio");
const buttons = all(".player");
const lanes = all(".lane");
const [view, timeline, ruler, playhead, time, zoom] =
  ["view", "timeline", "ruler", "playhead", "time", "zoom"].map((id) => document.getElementById(id));
const duration = Number(timeline.dataset.duration);
let current = 0;

function clock(seconds, decimals) {
  const date = new Date(1000 * seconds).toISOString();
  return date.slice(duration < 3600 ? 14 : 11, decimals ? 21 : 19).replace(/^0/, "");
}

function paint() {
  const { currentTime, paused } = sounds[current];
  playhead.style.left = `${(100 * currentTime) / duration}%`;
  time.value = clock(currentTime, true);
  buttons.forEach((button, index) => {
    button.classList.toggle("current", index === current);
    button.setAttribute("aria-pressed", index === current && !paused);
  });
}

function follow() {
  paint();
  if (sounds[current].paused) return;
  const x = playhead.offsetLeft - view.scrollLeft;
  if (x > view.clientWidth && x < view.clientWidth + 20) view.scrollLeft += 0.9 * view.clientWidth;
  requestAnimationFrame(follow);
}

function play() {
  sounds[current].play().catch((error) => {
    if (error.name === "NotSupportedError") time.value = "This browser cannot play it";
  });
}

function select(index) {
  if (index === current) return;
  const { currentTime, paused, ended } = sounds[current];
  sounds[current].pause();
  current = index;
  seek(ended ? 0 : currentTime);
  if (!paused) play();
}

function seek(seconds) {
  sounds[current].currentTime = Math.min(Math.max(seconds, 0), duration);
  paint();
}

function toggle(index) {
  const stop = index === current && !sounds[current].paused;
  select(index);
  if (stop) sounds[current].pause();
  else play();
}

function layOut() {
  const anchor = playhead.offsetLeft - view.scrollLeft;
  const factor = Math.min(Math.max(duration / 5, 4), 32) ** Number(zoom.value);
  timeline.style.width = `${100 * factor}%`;
  view.scrollLeft = playhead.offsetLeft - anchor;
  const steps = [0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1200, 1800, 3600];
  const step = steps.find((s) => (s / duration) * timeline.clientWidth >= 70) ?? 14400;
  ruler.replaceChildren();
  for (let i = 0; ((duration - i * step) / duration) * timeline.clientWidth > 45; i++) {
    const tick = ruler.appendChild(document.createElement("span"));
    tick.style.left = `${(100 * i * step) / duration}%`;
    tick.textContent = clock(i * step + 0.001, step < 1);
  }
}

buttons.forEach((button, index) => button.addEventListener("click", () => toggle(index)));
for (const sound of sounds) {
  sound.addEventListener("play", follow);
  sound.addEventListener("pause", paint);
}
timeline.addEventListener("click", (event) => {
  const lane = lanes.indexOf(event.target.closest(".lane"));
  if (lane >= 0) select(lane);
  const box = timeline.getBoundingClientRect();
  seek(((event.clientX - box.left) / box.width) * duration);
});
document.addEventListener("keydown", (event) => {
  if (event.altKey || event.ctrlKey || event.metaKey) return;
  const skip = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (skip && event.target !== zoom) seek(sounds[current].currentTime + skip * Math.min(5, duration / 10));
  else if (event.key === " " && !buttons.includes(event.target)) toggle(current);
  else return;
  event.preventDefault();
});
zoom.addEventListener("input", layOut);
window.addEventListener("resize", layOut);
layOut();
paint();
