// What this visitor may do. The server enforces it; the page only leaves out what would be refused.

import { activity } from "./api.js";

const LOOKING = ["search", "people", "person", "identify"];
const NAMING = ["questions", "ungrouped", "history"];

export const isOwner = () => !activity.holder;
export const mayName = () => isOwner() || activity.holder.can_name;
export const mayOpen = (view) =>
  isOwner() || LOOKING.includes(view) || (mayName() && NAMING.includes(view));
