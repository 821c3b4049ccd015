// Runs before the first paint. The admin keeps its theme under the same key, so the two agree.
{
  const apply = () => (document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "auto");
  const showChoice = () => {
    for (const button of document.querySelectorAll("[data-theme-choice]")) {
      button.ariaPressed = button.dataset.themeChoice === document.documentElement.dataset.theme;
    }
  };

  apply();
  addEventListener("DOMContentLoaded", showChoice);
  addEventListener("click", ({ target }) => {
    if (!target.dataset?.themeChoice) return;
    localStorage.setItem("theme", target.dataset.themeChoice);
    apply();
    showChoice();
    document.dispatchEvent(new Event("themed"));
  });
}
