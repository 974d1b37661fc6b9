// A form that shows some of the settings. It follows them, except while it holds typing that is not yet saved.

import { CONFLICT } from "./api.js";
import { feed, reloadSettings, saveSettings } from "./feed.js";
import { formAction, isTypedInDuring } from "./forms.js";

export class SettingsForm {
  #fill;
  #base; // the settings that it was filled from
  #isTypedIn = false;
  #saving = Promise.resolve();

  /** `fill` takes the settings, and `read` returns the changes to save. */
  constructor(form, fill, read) {
    this.#fill = fill;
    form.addEventListener("input", () => (this.#isTypedIn = true));
    form.onsubmit = formAction(form, () => {
      // One at a time, or a second save would be refused for what the first has changed.
      this.#saving = this.#saving.catch(() => {}).then(async () => {
        if (await isTypedInDuring(form, this.#save(read))) this.#base = feed.settings;
        else this.#dropTyping();
        return "Saved";
      });
      return this.#saving;
    });
  }

  follow() {
    if (this.#isTypedIn || this.#base?.revision === feed.settings.revision) return;
    this.#base = feed.settings;
    this.#fill(feed.settings);
  }

  async refill() {
    await reloadSettings();
    this.#dropTyping();
  }

  #dropTyping() {
    [this.#isTypedIn, this.#base] = [false, null];
    this.follow();
  }

  async #save(read) {
    await saveSettings(await read(), this.#base).catch(async (error) => {
      if (error.status === CONFLICT) await this.refill();
      throw error;
    });
    await reloadSettings();
  }
}
